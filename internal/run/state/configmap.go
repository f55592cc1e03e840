package state

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

const requestTimeout = 10 * time.Second

// ConfigMap reaches the object. It never creates it, since that right cannot be confined to one name.
type ConfigMap struct {
	key    types.NamespacedName
	client corev1client.ConfigMapInterface
}

// At returns the ConfigMap of that name. It makes no request.
func At(config *rest.Config, key types.NamespacedName) (*ConfigMap, error) {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &ConfigMap{key: key, client: client.ConfigMaps(key.Namespace)}, nil
}

// Read returns the document, with the pause in its history. If only the document is unusable, an empty one comes with the error.
func (c *ConfigMap) Read(ctx context.Context) (*Document, error) {
	object, err := c.get(ctx)
	if err != nil {
		return nil, c.named(err)
	}
	document, err := decode(object)
	return document, c.named(err)
}

// SetPause replaces the pause. Nil ends it.
func (c *ConfigMap) SetPause(ctx context.Context, pause *cluster.Pause) error {
	change := patch{Data: map[string]*string{pauseKey: nil}}
	if pause != nil {
		text, err := json.Marshal(pause)
		if err != nil {
			return err
		}
		change.Data[pauseKey] = new(string(text))
	}
	_, err := c.patch(ctx, change)
	return c.named(err)
}

func (c *ConfigMap) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the state in ConfigMap %s: %w", c.key, err)
}

func (c *ConfigMap) get(ctx context.Context) (*corev1.ConfigMap, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.client.Get(ctx, c.key.Name, metav1.GetOptions{})
}

// patch is a merge patch. With a resource version, it applies to that version only.
type patch struct {
	Metadata   metav1.ObjectMeta  `json:"metadata,omitzero"`
	Data       map[string]*string `json:"data,omitempty"`
	BinaryData map[string][]byte  `json:"binaryData,omitempty"`
}

func (c *ConfigMap) patch(ctx context.Context, change patch) (*corev1.ConfigMap, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.client.Patch(ctx, c.key.Name, types.MergePatchType, body, metav1.PatchOptions{})
}
