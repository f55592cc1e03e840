// Package tracing sends OpenTelemetry spans to a collector over OTLP/gRPC.
// Without a collector, spans cost next to nothing.
package tracing

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/credentials"
	"k8s.io/klog/v2"
)

const flushTimeout = 3 * time.Second

// Options say where spans go.
type Options struct {
	endpoint, caFile   string
	service, namespace string
	sampleRate         float64
	optional           bool
}

// AddFlags binds the options, and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.endpoint, "otel-collector-endpoint", "", "HOST:PORT of an OpenTelemetry collector to send spans to.")
	flags.StringVar(&o.caFile, "otel-transport-ca-cert", "", "File with the collector's CA. Without it, spans are sent in plain text.")
	flags.StringVar(&o.service, "otel-service-name", "descheduler", "The spans' service.name.")
	flags.StringVar(&o.namespace, "otel-trace-namespace", "", "The spans' service.namespace.")
	flags.Float64Var(&o.sampleRate, "otel-sample-rate", 1, "Share of the cycles to trace, from 0 to 1.")
	flags.BoolVar(&o.optional, "otel-fallback-no-op-on-error", false, "Run without tracing if it cannot be set up.")
}

// Start installs the global tracer provider, which plugins may use too. Stop sends the last spans.
func Start(ctx context.Context, o Options) (stop func(), _ error) {
	logger := klog.FromContext(ctx)
	if o.endpoint == "" {
		return func() {}, nil
	}
	exporter, err := o.exporter(ctx)
	if err != nil && o.optional {
		logger.Error(err, "Running without tracing")
		return func() {}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("setting up tracing: %w", err)
	}
	attributes := []attribute.KeyValue{attribute.String("service.name", o.service)}
	if o.namespace != "" {
		attributes = append(attributes, attribute.String("service.namespace", o.namespace))
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter),
		sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(o.sampleRate))),
		sdktrace.WithResource(resource.NewSchemaless(attributes...)))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Error(err, "Could not send spans") }))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			logger.Error(err, "Could not send the last spans")
		}
	}, nil
}

func (o Options) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	security := otlptracegrpc.WithInsecure()
	if o.caFile != "" {
		trust, err := credentials.NewClientTLSFromFile(o.caFile, "")
		if err != nil {
			return nil, fmt.Errorf("--otel-transport-ca-cert: %w", err)
		}
		security = otlptracegrpc.WithTLSCredentials(trust)
	}
	return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpoint(o.endpoint), security)
}
