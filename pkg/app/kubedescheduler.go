package app

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/run/openshift"
	"github.com/evenkeel-io/descheduler/internal/run/reload"
)

// resourceInterval is for a watched KubeDescheduler that gives none, and is OpenShift's documented default.
const resourceInterval = time.Hour

const getTimeout = 30 * time.Second

func resourceName(key types.NamespacedName) string { return "KubeDescheduler " + key.String() }

// getSpec reads a KubeDescheduler once.
func getSpec(ctx context.Context, config *rest.Config, key types.NamespacedName) ([]byte, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	resource, err := client.Resource(openshift.KubeDeschedulers).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", resourceName(key), err)
	}
	return reload.SpecOf(resource)
}
