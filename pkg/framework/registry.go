package framework

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// plugin is an instance of a plugin. Which interfaces it satisfies decides where it can run.
type plugin interface{}

// Definition is a plugin's name, args type and constructor.
type Definition struct {
	name     string
	aliases  []string
	points   []Point
	argsType reflect.Type
	// newArgs returns a pointer to empty args, and the constructor bound to them.
	newArgs func() (args any, build func() (plugin, error))

	byDefault, required, last bool
}

var pointInterfaces = []struct {
	point Point
	iface reflect.Type
}{
	{DeschedulePoint, reflect.TypeFor[Descheduler]()},
	{BalancePoint, reflect.TypeFor[Balancer]()},
	{FilterPoint, reflect.TypeFor[Filter]()},
	{PreEvictionFilterPoint, reflect.TypeFor[PreEvictionFilter]()},
	{EvictPoint, reflect.TypeFor[Evictor]()},
	{DestinationFilterPoint, reflect.TypeFor[DestinationFilter]()},
	{DestinationScorePoint, reflect.TypeFor[DestinationScorer]()},
	{MoveCostPoint, reflect.TypeFor[MoveCoster]()},
}

// Define describes a plugin. A is its args: a struct, or a pointer to one, that is decoded strictly from the
// policy and may be a Defaulter and a Validator. P's methods say at which extension points the plugin can run.
// The constructor is called once when the policy is loaded, where its error is shown to the user, and
// again in each cycle. It must be cheap and do no I/O.
func Define[A, P any](name string, build func(args A) (P, error)) Definition {
	d := Definition{name: name, argsType: reflect.TypeFor[A]()}
	byPointer := d.argsType.Kind() == reflect.Pointer
	if byPointer {
		d.argsType = d.argsType.Elem()
	}
	for _, candidate := range pointInterfaces {
		if reflect.TypeFor[P]().Implements(candidate.iface) {
			d.points = append(d.points, candidate.point)
		}
	}
	argsType := d.argsType
	d.newArgs = func() (any, func() (plugin, error)) {
		args := new(A)
		bound := func() (plugin, error) { return build(*args) }
		if !byPointer {
			return args, bound
		}
		reflect.ValueOf(args).Elem().Set(reflect.New(argsType))
		return *args, bound
	}
	return d
}

// DefineFactory is Define for a plugin that holds on to something, such as a connection, for as long as a policy is in force.
// It calls newConstructor once for each profile that has the plugin, and the result in each cycle, perhaps from several goroutines.
func DefineFactory[A, P any](name string, newConstructor func() func(args A) (P, error)) Definition {
	d := Define[A, P](name, nil)
	d.newArgs = func() (any, func() (plugin, error)) { return Define(name, newConstructor()).newArgs() }
	return d
}

// Alias returns the definition with another name that a policy may use for it.
func (d Definition) Alias(name string) Definition {
	d.aliases = append(slices.Clip(d.aliases), name)
	return d
}

// ByDefault returns a definition that runs in every profile, at all its points, unless it is disabled.
func (d Definition) ByDefault() Definition {
	d.byDefault = true
	return d
}

// Required returns a definition that runs in every profile and cannot be disabled.
func (d Definition) Required() Definition {
	d.byDefault, d.required = true, true
	return d
}

// Last returns a definition that runs after the other strategies of its profile, wherever the policy lists it.
func (d Definition) Last() Definition {
	d.last = true
	return d
}

// Only returns a definition that can run at no points but these. It is for adapters, whose type has every method.
func (d Definition) Only(points ...Point) Definition {
	d.points = slices.DeleteFunc(slices.Clone(d.points), func(p Point) bool { return !slices.Contains(points, p) })
	return d
}

// Name returns the name under which policies, logs and metrics know the plugin.
func (d Definition) Name() string { return d.name }

// Aliases returns the plugin's other names.
func (d Definition) Aliases() []string { return slices.Clone(d.aliases) }

// Points returns the extension points at which the plugin can run.
func (d Definition) Points() []Point { return slices.Clone(d.points) }

// ArgsType returns the struct type of the plugin's args.
func (d Definition) ArgsType() reflect.Type { return d.argsType }

// Registry is the plugins that a binary offers.
type Registry []Definition

// With returns the registry with further plugins. One that has the name of a plugin in r takes its place: it gets its
// aliases, and runs by default, or is required, if that one was. One whose name is another's alias takes only that name.
func (r Registry) With(definitions ...Definition) Registry {
	kept, replaced := slices.Clone(r), map[string]bool{}
	var added Registry
	for _, d := range definitions {
		for i := range kept {
			kept[i].aliases = slices.DeleteFunc(kept[i].Aliases(), func(alias string) bool { return alias == d.name || slices.Contains(d.aliases, alias) })
		}
		i := slices.IndexFunc(kept, func(old Definition) bool { return old.name == d.name })
		if i < 0 || replaced[d.name] {
			added = append(added, d)
			continue
		}
		old := kept[i]
		d.aliases = slices.Concat(old.aliases, d.aliases)
		d.byDefault, d.required, d.last = d.byDefault || old.byDefault, d.required || old.required, d.last || old.last
		kept[i], replaced[d.name] = d, true
	}
	return append(kept, added...)
}

// index maps each name and alias to its definition.
type index map[string]*Definition

func (r Registry) index() (index, error) {
	byName := index{}
	for i := range r {
		d := &r[i]
		switch {
		case d.name == "":
			return nil, fmt.Errorf("plugin %d of the registry has no name: make it with Define", i)
		case len(d.points) == 0:
			return nil, fmt.Errorf("plugin %s implements no extension point: check its methods' signatures and receivers", d.name)
		case d.argsType.Kind() != reflect.Struct:
			return nil, fmt.Errorf("plugin %s has args of type %s: use a struct", d.name, d.argsType)
		}
		for _, name := range append([]string{d.name}, d.aliases...) {
			if byName[name] != nil {
				return nil, fmt.Errorf("plugin %s is registered twice", name)
			}
			byName[name] = d
		}
	}
	return byName, nil
}

func (i index) names() []string { return slices.Sorted(maps.Keys(i)) }
