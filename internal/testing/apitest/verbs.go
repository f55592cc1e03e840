package apitest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

// target is what a request is about.
type target struct{ group, namespace, resource, name, subresource string }

func targetOf(r *http.Request) (t target) {
	parts := append(strings.Split(r.URL.Path, "/")[1:], make([]string, 8)...)
	if parts[0] == "apis" {
		t.group, parts = parts[1], parts[1:]
	}
	if parts = parts[2:]; parts[0] == "namespaces" && parts[2] != "" {
		t.namespace, parts = parts[1], parts[2:]
	}
	t.resource, t.name, t.subresource = parts[0], parts[1], parts[2]
	if name, ok := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name="); ok {
		t.name = name
	}
	return t
}

func (t target) matches(object *unstructured.Unstructured) bool {
	return (t.namespace == "" || t.namespace == object.GetNamespace()) && (t.name == "" || t.name == object.GetName())
}

func (s *Server) matching(t target) (all []*unstructured.Unstructured) {
	for _, key := range slices.Sorted(maps.Keys(s.objects[t.resource])) {
		if object := s.objects[t.resource][key]; t.matches(object) {
			all = append(all, object)
		}
	}
	return all
}

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

// Refuse answers with a Status, as the API server does.
func Refuse(w http.ResponseWriter, code int, message string) {
	reply(w, code, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Message: message,
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Method+" "+r.URL.RequestURI())
	rules := s.rules
	s.mu.Unlock()

	t, query := targetOf(r), r.URL.Query()
	_, known := served[t.resource]
	switch {
	case rules.Intercept != nil && rules.Intercept(w, r):
	case slices.Contains(rules.Denied, t.resource):
		Refuse(w, http.StatusForbidden, t.resource+" is forbidden")
	case slices.Contains(rules.Unserved, t.group) || !known && (t.resource != "" || t.group == ""):
		Refuse(w, http.StatusNotFound, "the server could not find the requested resource")
	case t.resource == "":
		reply(w, http.StatusOK, metav1.APIResourceList{})
	case query.Has("sendInitialEvents") && rules.NoStreams:
		Refuse(w, http.StatusUnprocessableEntity, "sendInitialEvents is forbidden")
	case query.Has("watch"):
		s.watch(w, r, t)
	default:
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.answer(w, r, t, body)
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, t target, body []byte) {
	switch found := s.matching(t); {
	case r.Method == http.MethodGet && (t.name == "" || r.URL.Query().Has("fieldSelector")):
		s.list(w, r, t, found)
	case r.Method == http.MethodPost && t.name == "":
		s.create(w, r, t, body)
	case len(found) == 0:
		Refuse(w, http.StatusNotFound, t.name+" not found")
	case r.Method == http.MethodGet:
		reply(w, http.StatusOK, found[0])
	case r.Method == http.MethodPatch:
		s.patch(w, t, found[0], body)
	case t.subresource == "eviction":
		var eviction policyv1.Eviction
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &eviction); err != nil {
			Refuse(w, http.StatusBadRequest, err.Error())
		} else if options := eviction.DeleteOptions; options != nil && options.Preconditions != nil && *options.Preconditions.UID != found[0].GetUID() {
			Refuse(w, http.StatusConflict, "Precondition failed: UID in precondition")
		} else {
			s.remove(t.resource, found[0])
			reply(w, http.StatusCreated, metav1.Status{Status: metav1.StatusSuccess})
		}
	default:
		Refuse(w, http.StatusMethodNotAllowed, "not supported here")
	}
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, t target, found []*unstructured.Unstructured) {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(served[t.resource].apiVersion)
	list.SetKind(served[t.resource].kind + "List")
	list.SetResourceVersion(strconv.Itoa(len(s.log)))
	first, _ := strconv.Atoi(r.URL.Query().Get("continue"))
	found = found[first:]
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 && len(found) > limit {
		found = found[:limit]
		list.SetContinue(strconv.Itoa(first + limit))
	}
	for _, object := range found {
		list.Items = append(list.Items, *object)
	}
	reply(w, http.StatusOK, list)
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, t target, body []byte) {
	object := &unstructured.Unstructured{}
	typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err == nil {
		object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	} else {
		err = object.UnmarshalJSON(body)
	}
	if err != nil {
		Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	if object.SetCreationTimestamp(metav1.Now()); object.GetName() == "" {
		object.SetName(object.GetGenerateName() + strconv.Itoa(len(s.log)))
	}
	if !r.URL.Query().Has("dryRun") {
		s.store(t.resource, object)
	}
	reply(w, http.StatusCreated, object)
}

func (s *Server) patch(w http.ResponseWriter, t target, old *unstructured.Unstructured, body []byte) {
	object := &unstructured.Unstructured{}
	data, err := old.MarshalJSON()
	if err == nil {
		data, err = jsonpatch.MergePatch(data, body)
	}
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	switch {
	case err != nil:
		Refuse(w, http.StatusBadRequest, err.Error())
	case object.GetResourceVersion() != old.GetResourceVersion():
		Refuse(w, http.StatusConflict, "the object has been modified")
	default:
		s.store(t.resource, object)
		reply(w, http.StatusOK, object)
	}
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, t target) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	out := json.NewEncoder(w)
	next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	if r.URL.Query().Has("sendInitialEvents") {
		s.mu.Lock()
		found := s.matching(t)
		next = len(s.log)
		s.mu.Unlock()
		for _, object := range found {
			_ = out.Encode(change{Type: watch.Added, Object: object})
		}
		end := &unstructured.Unstructured{}
		end.SetAPIVersion(served[t.resource].apiVersion)
		end.SetKind(served[t.resource].kind)
		end.SetResourceVersion(strconv.Itoa(next))
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		_ = out.Encode(change{Type: watch.Bookmark, Object: end})
	}
	for {
		s.mu.Lock()
		changes, grown := s.log[next:], s.grown
		s.mu.Unlock()
		next += len(changes)
		for _, c := range changes {
			if c.resource == t.resource && t.matches(c.Object) {
				_ = out.Encode(c)
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-grown:
		case <-r.Context().Done():
			return
		}
	}
}
