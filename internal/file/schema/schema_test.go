package schema_test

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-io/descheduler/internal/file/schema"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

type rule struct {
	Any []rule `json:"any"`
}

type args struct {
	After    metav1.Duration       `json:"after"`
	Count    uint                  `json:"count"`
	Selector *metav1.LabelSelector `json:"selector"`
	Rule     rule                  `json:"rule"`
}

type strategy struct{}

func (strategy) Deschedule(context.Context, *framework.Cycle) error { return nil }

func define[A any](name string) framework.Definition {
	return framework.Define(name, func(A) (strategy, error) { return strategy{}, nil })
}

func namesake() framework.Definition {
	type args struct {
		Colour string `json:"colour"`
	}
	return define[args]("Namesake")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheSchemaKnowsAThirdPartysArgs(t *testing.T) {
	registry := framework.Registry{define[args]("Stale").Alias("Old"), namesake(), define[struct{}]("Bare")}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:policy", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(schema.For(registry))))))); err != nil {
		t.Fatal(err)
	}
	compiled := must(compiler.Compile("urn:policy"))

	for profile, valid := range map[string]bool{
		"pluginConfig: [{name: Stale, args: {after: 1h30m, count: 1, rule: {any: [{any: []}]}}}]": true,
		"pluginConfig: [{name: Old, args: {selector: {matchLabels: {a: b}}}}]":                    true,
		"pluginConfig: [{name: Namesake, args: {colour: red}}, {name: Bare, args: }]":             true,
		"plugins: {deschedule: {enabled: [Old]}, preEvictionFilter: {disabled: ['*']}}":           true,
		"pluginConfig: [{name: Old, args: {colour: red}}]":                                        false,
		"pluginConfig: [{name: Namesake, args: {count: 1}}]":                                      false,
		"pluginConfig: [{name: Bare, args: {count: 1}}]":                                          false,
		"pluginConfig: [{name: Stale, args: {after: 2d}}]":                                        false,
		"pluginConfig: [{name: Stale, args: {count: -1}}]":                                        false,
		"pluginConfig: [{name: Stale, args: {selector: {a: b}}}]":                                 false,
		"pluginConfig: [{name: Unknown}]":                                                         false,
		"plugins: {deschedule: {enabled: [Unknown]}}":                                             false,
		"windows: [{schedule: '@daily'}]":                                                         false,
		"dryrun: true":                                                                            false,
	} {
		text := "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{name: a, " + profile + "}]}"
		err := compiled.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(yaml.YAMLToJSON([]byte(text)))))))
		if (err == nil) != valid {
			t.Errorf("%s: want valid to be %t, got %v", profile, valid, err)
		}
	}
}
