package policy

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// DecodeArgs stores the args of Profiles[profile].PluginConfig[config] in the
// struct that into points to. Fields that the args leave out keep their
// values, so into may hold defaults. Keys are case-sensitive, and each unknown
// key or wrong type is an Error.
func (p *Policy) DecodeArgs(profile, config int, into any) Problems {
	path := fmt.Sprintf("profiles[%d].pluginConfig[%d].args", profile, config)
	file := document.Parse(p.Profiles[profile].PluginConfig[config].Args)
	if file.Fault != nil {
		return Problems{p.problemAt(Error, path, file.Fault.Message)}
	}
	if len(file.Documents) == 0 {
		return nil
	}
	args := file.Documents[0]
	dropTypeMeta(args, reflect.TypeOf(into))

	var problems Problems
	for _, f := range args.Decode("args", into) {
		at := path + f.Path[len("args"):]
		problem := p.problemAt(Error, at, f.Message)
		if f.Key != "" {
			problem.Line = p.problemAt(Error, at+"["+f.Key+"]", "").Line
		}
		problems = append(problems, problem)
	}
	return problems
}

// dropTypeMeta removes the apiVersion and kind that upstream allows in args,
// unless the plugin has a field of its own by that name.
func dropTypeMeta(args *document.Value, t reflect.Type) {
	if t == nil || document.Indirect(t).Kind() != reflect.Struct {
		return
	}
	fields := document.Fields(document.Indirect(t))
	args.Children = slices.DeleteFunc(args.Children, func(entry *document.Value) bool {
		return (entry.Key == "apiVersion" || entry.Key == "kind") && !slices.ContainsFunc(fields, func(f document.Field) bool {
			return f.Key == entry.Key && f.Owner != reflect.TypeFor[metav1.TypeMeta]()
		})
	})
}
