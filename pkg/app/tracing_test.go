package app_test

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/evenkeel-io/descheduler/internal/testing/apitest"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

type spanNames struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	names []string
}

func (s *spanNames) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				s.names = append(s.names, span.Name)
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestAOneShotRunSendsItsSpansBeforeItExits(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	spans, receiver := &spanNames{}, grpc.NewServer()
	collector.RegisterTraceServiceServer(receiver, spans)
	go func() { _ = receiver.Serve(listener) }()
	t.Cleanup(receiver.Stop)

	server := apitest.Start(t, &frameworktest.NewCluster("a", "b").Snapshot)
	runOnce(t, server, mountPolicy(t, oldPodsOf("default")).flag(), "--otel-collector-endpoint", listener.Addr().String())
	spans.mu.Lock()
	defer spans.mu.Unlock()
	if want := []string{"observe", "PodLifeTime", "plan", "act", "cycle"}; !slices.Equal(spans.names, want) {
		t.Errorf("the spans are %v, want %v", spans.names, want)
	}
}
