package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
)

// The limits on one reply. That for 150,000 pods has 150,000 series in about 15 MiB, six levels deep at most.
const (
	mostReplyBytes = 64 << 20
	mostSeries     = 500_000
	mostDepth      = 16

	// seriesDepth is that of the list of series: {"data": {"result": [
	seriesDepth = 3
)

var (
	errTooLarge      = fmt.Errorf("its reply is over the limit of %d MiB: make the query give fewer series or labels", mostReplyBytes>>20)
	errTooManySeries = fmt.Errorf("its reply is over the limit of %d series: sum the query by node or by pod", mostSeries)
	errTooDeep       = fmt.Errorf("its reply is nested deeper than the limit of %d levels", mostDepth)
	errNotAPoint     = errors.New("a sample is not a time and a number")
)

// reply is the answer to a query.
type reply struct {
	Status   string   `json:"status"`
	Warnings []string `json:"warnings"`
	Data     struct {
		ResultType string   `json:"resultType"`
		Result     []series `json:"result"`
	} `json:"data"`
}

// series has a Value in the answer to an instant query, and Values in that to a range query.
type series struct {
	Labels seriesLabels `json:"metric"`
	Value  *point       `json:"value"`
	Values []point      `json:"values"`
}

// seriesLabels are the labels that say whose a series is. The others are not kept.
type seriesLabels struct {
	Instance  string `json:"instance"`
	Node      string `json:"node"`
	Namespace string `json:"namespace"`
	// ExportedNamespace is the exporter's own label, where the scrape did not honour it.
	ExportedNamespace string `json:"exported_namespace"`
	Pod               string `json:"pod"`
	Name              string `json:"name"`
}

type point struct {
	// at is in milliseconds since 1970.
	at    int64
	value float64
}

// UnmarshalJSON reads [1700000000.5, "0.25"]. A reply has a million of these, so it does without reflection.
func (p *point) UnmarshalJSON(data []byte) error {
	at, value, _ := bytes.Cut(bytes.Trim(data, "[]"), []byte(","))
	when, err := strconv.ParseFloat(string(bytes.TrimSpace(at)), 64)
	if plausible := when >= 0 && when < 1e11; err != nil || !plausible {
		return errNotAPoint
	}
	p.at = int64(math.Round(when * 1000))
	if p.value, err = strconv.ParseFloat(string(bytes.Trim(value, "\" \t\r\n")), 64); err != nil {
		return errNotAPoint
	}
	return nil
}

// readReply reads the body of an answer with status 200, and gives up as soon as it passes a limit.
func readReply(body io.Reader) (*reply, error) {
	limited := &limitedJSON{from: body}
	data, err := io.ReadAll(limited)
	if err != nil && !errors.Is(err, errNotAnObject) {
		return nil, err
	}
	r := &reply{}
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	// A scalar or a string is no list of series, and the caller names its type.
	wrongType := r.Data.ResultType == "scalar" || r.Data.ResultType == "string"
	if r.Status != "success" || err != nil && !wrongType {
		return nil, &unexpected{status: http.StatusOK, body: data[:min(len(data), mostErrorBytes)]}
	}
	return r, nil
}

var errNotAnObject = errors.New("the reply is not a JSON object")

// limitedJSON passes JSON on until it is too large, too deep or has too many series.
type limitedJSON struct {
	from io.Reader

	size, depth, series int
	inString, escaped   bool
	// begun is set by the first byte that is not white space, and foreign if that does not open an object.
	begun, foreign bool
}

func (l *limitedJSON) Read(buffer []byte) (int, error) {
	n, err := l.from.Read(buffer)
	if l.size += n; l.size > mostReplyBytes {
		return 0, errTooLarge
	}
	for _, b := range buffer[:n] {
		if !l.begun && b > ' ' {
			l.begun, l.foreign = true, b != '{'
		}
		switch {
		case l.foreign:
		case l.escaped:
			l.escaped = false
		case l.inString:
			l.escaped, l.inString = b == '\\', b != '"'
		case b == '"':
			l.inString = true
		case b == '{' || b == '[':
			if l.depth++; l.depth > mostDepth {
				return 0, errTooDeep
			}
		case b == '}' || b == ']':
			l.depth--
		case b == ',' && l.depth <= seriesDepth:
			if l.series++; l.series > mostSeries {
				return 0, errTooManySeries
			}
		}
	}
	if l.foreign && l.size >= mostErrorBytes {
		return n, errNotAnObject
	}
	return n, err
}
