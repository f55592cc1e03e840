package rig

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Samples are past scrapes, kept as the body of a remote write, so that days of them take no time.
// Prometheus takes them only while it has none that are later, and the first series must be among the oldest.
type Samples struct {
	Start time.Time
	// Interval is the time between the samples of the series that are added next.
	Interval time.Duration

	request []byte
}

// Add adds a series that exists between two offsets from the start. Its labels are written "a=b c=d".
func (s *Samples) Add(metric, labels string, from, to time.Duration, value func(seconds float64) float64) {
	nest := func(to []byte, field protowire.Number, message []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, field, protowire.BytesType), message)
	}
	var series []byte
	for _, label := range slices.Sorted(strings.FieldsSeq("__name__=" + metric + " " + labels)) {
		name, text, _ := strings.Cut(label, "=")
		series = nest(series, 1, nest(nest(nil, 1, []byte(name)), 2, []byte(text)))
	}
	// Scrapes are out of step with the readings.
	for at := 700 * time.Millisecond; at < to; at += s.Interval {
		if at >= from {
			sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(value(at.Seconds())))
			sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(s.Start.Add(at).UnixMilli()))
			series = nest(series, 2, sample)
		}
	}
	s.request = nest(s.request, 1, series)
}

// Write sends the samples to the server at an address.
func (s *Samples) Write(ctx context.Context, address string) error {
	// A Snappy block may be one long literal.
	const longLiteral = 63 << 2
	body := append(binary.AppendUvarint(nil, uint64(len(s.request))), longLiteral)
	body = append(binary.LittleEndian.AppendUint32(body, uint32(len(s.request)-1)), s.request...)
	return Post(ctx, address+"/api/v1/write", body)
}

// Post sends a body, and wants a reply of success.
func Post(ctx context.Context, url string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if said, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s: %s", url, response.Status, said)
	}
	return nil
}
