package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// restConfig points a real client at the snapshot. No request leaves the process.
func (h *handle) restConfig() *rest.Config {
	return &rest.Config{Host: "http://snapshot.invalid", Transport: snapshotAPI{h}, QPS: -1}
}

// snapshotAPI answers gets and lists as the API server would have when the snapshot was taken.
type snapshotAPI struct{ handle *handle }

func (api snapshotAPI) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	code := http.StatusOK
	body, err := api.answer(request)
	if err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewBadRequest(err.Error())
		}
		status := refusal.Status()
		status.APIVersion, status.Kind, code = "v1", "Status", int(status.Code)
		if body, err = json.Marshal(status); err != nil {
			return nil, err
		}
	}
	return &http.Response{
		StatusCode: code, Request: request, Body: io.NopCloser(bytes.NewReader(body)),
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
	}, nil
}

func (api snapshotAPI) answer(request *http.Request) ([]byte, error) {
	at, understood := parsePath(request.URL.Path)
	query := request.URL.Query()
	switch {
	case request.Method != http.MethodGet:
		return nil, apierrors.NewForbidden(at.kind.GroupResource(), at.name, errors.New("a plugin cannot write while planning: evict through the handle's Evictor"))
	case !understood || query.Get("watch") == "true":
		return nil, fmt.Errorf("a hosted plugin reads a snapshot, which answers only gets and lists of objects, not %s", request.URL.RequestURI())
	}
	objects, err := api.objects(at)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o metav1.Object) bool {
		return at.namespace != "" && o.GetNamespace() != at.namespace || at.name != "" && o.GetName() != at.name
	})
	switch {
	case at.name == "":
		return list(objects, query)
	case len(objects) == 0:
		return nil, apierrors.NewNotFound(at.kind.GroupResource(), at.name)
	default:
		return json.Marshal(objects[0])
	}
}

func (api snapshotAPI) objects(at address) ([]metav1.Object, error) {
	if at.kind.Group == metricsv1beta1.GroupName {
		return api.handle.usage(at)
	}
	return api.handle.objects(at.kind)
}

// address is what a request's path names.
type address struct {
	kind            schema.GroupVersionResource
	namespace, name string
}

// parsePath returns false for discovery and for subresources.
func parsePath(path string) (at address, ok bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		at.kind.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		at.kind.Group, at.kind.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return at, false
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		at.namespace, parts = parts[1], parts[2:]
	}
	if at.kind.Resource = parts[0]; len(parts) > 1 {
		at.name = parts[1]
	}
	return at, len(parts) <= 2
}

// list ignores a limit, as the API allows a server to.
func list(objects []metav1.Object, query url.Values) ([]byte, error) {
	byLabel, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(query.Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	terms := byField.Requirements()
	items := []metav1.Object{}
	for _, object := range objects {
		values := fields.Set{}
		for _, term := range terms {
			if values[term.Field], err = fieldOf(object, term.Field); err != nil {
				return nil, err
			}
		}
		if byField.Matches(values) && byLabel.Matches(labels.Set(object.GetLabels())) {
			items = append(items, object)
		}
	}
	slices.SortFunc(items, byName)
	return json.Marshal(map[string][]metav1.Object{"items": items})
}

func byName(a, b metav1.Object) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

func fieldOf(object metav1.Object, field string) (string, error) {
	pod, isPod := object.(*corev1.Pod)
	node, isNode := object.(*corev1.Node)
	switch {
	case field == "metadata.name":
		return object.GetName(), nil
	case field == "metadata.namespace":
		return object.GetNamespace(), nil
	case field == "spec.nodeName" && isPod:
		return pod.Spec.NodeName, nil
	case field == "status.phase" && isPod:
		return string(pod.Status.Phase), nil
	case field == "spec.unschedulable" && isNode:
		return strconv.FormatBool(node.Spec.Unschedulable), nil
	default:
		return "", fmt.Errorf("a hosted plugin cannot select by the field %s: list without it, and test each object", field)
	}
}
