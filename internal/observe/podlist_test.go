package observe_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-io/descheduler/internal/observe"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// listInProtobuf looks at a server that sends pods in two pages, of which the second is first put through damage.
func listInProtobuf(t *testing.T, damage func([]byte) []byte) (*cluster.Snapshot, error) {
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var list runtime.Object
		switch page := r.FormValue("continue"); r.URL.Path {
		case "/api/v1/nodes":
			list = &corev1.NodeList{}
		case "/api/v1/pods":
			pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod-" + page}, Spec: corev1.PodSpec{NodeName: "node"}}
			list = &corev1.PodList{ListMeta: metav1.ListMeta{Continue: map[string]string{"": "next"}[page]}, Items: []corev1.Pod{pod}}
		default:
			http.NotFound(w, r)
			return
		}
		reply := []byte(runtime.EncodeOrDie(encoder, list))
		if r.FormValue("continue") != "" {
			reply = damage(reply)
		}
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		_, _ = w.Write(reply)
	}))
	defer server.Close()
	return observe.Once(t.Context(), &rest.Config{Host: server.URL}, observe.Wants{Needs: cluster.Needs{Fields: cluster.CoreFields}})
}

func TestPodsAreReadFromEveryPageOfProtobuf(t *testing.T) {
	s, err := listInProtobuf(t, func(reply []byte) []byte { return reply })
	if err != nil {
		t.Fatal(err)
	}
	var got string
	for _, pod := range s.Pods {
		got += fmt.Sprintf("%s on %s;", pod.Name, pod.Spec.NodeName)
	}
	if want := "pod- on node;pod-next on node;"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPageThatIsCutShortDoesNotPassForTheEndOfTheList(t *testing.T) {
	for length := range 40 {
		if s, err := listInProtobuf(t, func(reply []byte) []byte { return reply[:length] }); err == nil {
			t.Errorf("with %d bytes of the last page, got %d pods and no error", length, len(s.Pods))
		}
	}
}
