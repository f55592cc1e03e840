// Package freeze is a filter that holds a namespace's pods while a Freeze resource in it is active.
// If Freezes cannot be read, the framework holds every pod.
package freeze

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
	"github.com/evenkeel-io/descheduler/pkg/framework"
)

// Freezes is the custom resource. The descheduler's account must be able to list and watch it.
var Freezes = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "freezes"}

// Plugin is Freeze.
var Plugin = framework.Define("Freeze", func(struct{}) (freeze, error) { return freeze{}, nil })

type freeze struct{}

func (freeze) Needs() cluster.Needs {
	return cluster.Needs{Fields: cluster.CoreFields, Resources: []schema.GroupVersionResource{Freezes}}
}

func (freeze) Filter(c *framework.Cycle, pod *cluster.Pod) []cluster.Reason {
	for _, object := range c.View().Snapshot().Extra[cluster.ResourceOf(Freezes)] {
		if object.GetNamespace() != pod.Namespace {
			continue
		}
		active, _, err := unstructured.NestedBool(object.Object, "spec", "active")
		if err != nil {
			return c.Fail(err)
		}
		if active {
			return []cluster.Reason{cluster.Because("Frozen", "a Freeze in its namespace is active")}
		}
	}
	return nil
}
