// Package schema describes the policy file as a JSON Schema, for editors. It is
// made from the policy's types and the args types of a registry's plugins.
package schema

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"

	"github.com/invopop/jsonschema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/file/document"
	"github.com/evenkeel-io/descheduler/pkg/framework"
	"github.com/evenkeel-io/descheduler/pkg/policy"
)

// descriptions holds the built-in types' doc comments by Key. `make policy-reference` writes it.
//
//go:embed descriptions.json
var descriptions []byte

// Key names a struct's field among the descriptions.
func Key(owner reflect.Type, field string) string {
	return owner.PkgPath() + "." + owner.Name() + "." + field
}

// For returns the schema of the policies that a registry can run. A third
// party's field is described by its jsonschema_description tag, if it has one.
func For(registry framework.Registry) *jsonschema.Schema {
	var described map[string]string
	if err := json.Unmarshal(descriptions, &described); err != nil {
		panic(err) // generated, and checked by a test
	}
	reflector := &jsonschema.Reflector{
		Anonymous:                  true,
		RequiredFromJSONSchemaTags: true,
		Mapper:                     special,
		Namer:                      uniqueNames(),
		LookupComment:              func(t reflect.Type, field string) string { return described[Key(t, field)] },
	}
	root := reflector.Reflect(policy.Policy{})
	root.Title = policy.Kind
	definition := func(t reflect.Type) *jsonschema.Schema { return root.Definitions[reflector.Namer(t)] }

	top := definition(reflect.TypeFor[policy.Policy]())
	top.Required = []string{"apiVersion", "kind"}
	top.Properties.Value("apiVersion").Const = policy.APIVersion
	top.Properties.Value("kind").Const = policy.Kind
	definition(reflect.TypeFor[policy.Profile]()).Required = []string{"name"}
	definition(reflect.TypeFor[policy.Window]()).Required = []string{"schedule", "duration"}

	config := definition(reflect.TypeFor[policy.PluginConfig]())
	config.Required = []string{"name"}
	name := config.Properties.Value("name")
	enabled := map[string][]any{}
	for _, plugin := range registry {
		names := []any{plugin.Name()}
		for _, alias := range plugin.Aliases() {
			names = append(names, alias)
		}
		name.Enum = append(name.Enum, names...)
		for _, point := range plugin.Points() {
			enabled[string(point)] = append(enabled[string(point)], names...)
		}
		args := reflector.ReflectFromType(plugin.ArgsType())
		// Every Reflect call repeats shared types, and none of a plugin's may replace the ones refined here.
		maps.Copy(args.Definitions, root.Definitions)
		root.Definitions, args.Definitions, args.Version = args.Definitions, nil, ""
		config.AllOf = append(config.AllOf, &jsonschema.Schema{
			If:   having("name", &jsonschema.Schema{Enum: names}),
			Then: having("args", &jsonschema.Schema{AnyOf: []*jsonschema.Schema{args, {Type: "null"}}}),
		})
	}
	listPlugins(definition(reflect.TypeFor[policy.Plugins]()), enabled)
	return root
}

// listPlugins lets each extension point enable only the plugins that can run there.
func listPlugins(points *jsonschema.Schema, enabled map[string][]any) {
	for _, field := range document.Fields(reflect.TypeFor[policy.Plugins]()) {
		point := points.Properties.Value(field.Key)
		point.Properties = having("enabled", &jsonschema.Schema{Items: &jsonschema.Schema{Type: "string", Enum: enabled[field.Key]}}).Properties
		if alias := field.Tag.Get("alias"); alias != "" {
			points.Properties.Set(alias, point)
		}
	}
}

func having(key string, value *jsonschema.Schema) *jsonschema.Schema {
	s := &jsonschema.Schema{Properties: jsonschema.NewProperties()}
	s.Properties.Set(key, value)
	return s
}

// special describes the types whose JSON does not follow from their fields.
func special(t reflect.Type) *jsonschema.Schema {
	switch {
	case t == reflect.TypeFor[metav1.Duration]():
		return &jsonschema.Schema{Type: "string", Pattern: `^(0|(\d*\.?\d+(ns|us|µs|ms|s|m|h))+)$`}
	case t == reflect.TypeFor[policy.MetricsSource]():
		return &jsonschema.Schema{Type: "string", Enum: []any{policy.KubernetesMetrics, policy.Prometheus}}
	case document.Opaque(t), t.Kind() == reflect.Func, t.Kind() == reflect.Chan:
		return &jsonschema.Schema{}
	case reflect.Zero(t).CanUint():
		return &jsonschema.Schema{Type: "integer", Minimum: "0"}
	}
	return nil
}

var unsafeInReference = regexp.MustCompile(`[^\w.]`)

// uniqueNames tells apart the many types that are called Args.
func uniqueNames() func(reflect.Type) string {
	names, uses := map[reflect.Type]string{}, map[string]int{}
	return func(t reflect.Type) string {
		if t.Name() != "" && names[t] == "" {
			name := unsafeInReference.ReplaceAllString(path.Base(t.PkgPath())+"."+t.Name(), "_")
			if uses[name]++; uses[name] > 1 {
				name = fmt.Sprint(name, "-", uses[name])
			}
			names[t] = name
		}
		return names[t]
	}
}
