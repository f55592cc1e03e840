package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

const (
	// The limits on one reply. That for 150,000 pods has 150,000 series in about 15 MiB.
	maxReplyBytes = 64 << 20
	maxSeries     = 500_000
	// longestGet is the longest query string sent in a URL. Every proxy passes a GET, but not a long one.
	longestGet = 4000
	// maxErrorBytes of an unexpected reply are read, and maxShown of them repeated.
	maxErrorBytes = 64 << 10
	maxShown      = 300
	// maxWarnings of one reply are passed on.
	maxWarnings = 3
)

var (
	errTooLarge      = fmt.Errorf("its reply is over the limit of %d MiB: make the query give fewer series or labels", maxReplyBytes>>20)
	errTooManySeries = fmt.Errorf("its reply is over the limit of %d series: sum the query by node or by pod", maxSeries)
)

// session is one round of queries, with the credentials of that moment.
type session struct {
	server *server
	client *http.Client
	header http.Header
	// hide blanks the credentials in a text, since a server may echo them.
	hide *strings.Replacer
	// decoding is held while a reply is decoded, which takes ten times its size in memory.
	decoding *sync.Mutex
	// now is the time by Prometheus's own clock, once that has been read.
	now time.Time
	// warn, if set, is told the warnings that come with replies.
	warn func(string)
}

func (s *session) close() { s.client.CloseIdleConnections() }

func hider(token string, headers map[string]string, addresses ...*url.URL) *strings.Replacer {
	// A shorter value is a tenant's name or a flag, and to blank it would garble the message.
	const shortestSecret = 8
	secrets := []string{token}
	for value := range maps.Values(headers) {
		if _, credentials, _ := strings.Cut(value, " "); len(value) >= shortestSecret {
			secrets = append(secrets, value, credentials)
		}
	}
	for _, address := range addresses {
		if address == nil {
			continue
		}
		if address.User != nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password, base64.StdEncoding.EncodeToString([]byte(address.User.Username()+":"+password)))
		}
		for name, values := range address.Query() {
			for _, value := range values {
				if len(value) < shortestSecret {
					secrets = append(secrets, name+"="+value, url.Values{name: {value}}.Encode())
				} else {
					secrets = append(secrets, value, url.QueryEscape(value))
				}
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// excerpt returns the start of somebody else's text, on one line and without our credentials.
func (s *session) excerpt(text string) string {
	text = strings.Join(strings.FieldsFunc(s.hide.Replace(text), func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
	if len(text) > maxShown {
		text = text[:maxShown] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// instant evaluates a query at the session's time.
func (s *session) instant(ctx context.Context, query string) (model.Vector, error) {
	vector, err := ask[model.Vector](ctx, s, func(ctx context.Context, api promv1.API) (model.Value, promv1.Warnings, error) {
		return api.Query(ctx, query, s.now)
	})
	return slices.DeleteFunc(vector, func(sample *model.Sample) bool { return sample == nil || sample.Histogram != nil }), err
}

// over evaluates a query at each step of a range.
func (s *session) over(ctx context.Context, query string, steps promv1.Range) (model.Matrix, error) {
	matrix, err := ask[model.Matrix](ctx, s, func(ctx context.Context, api promv1.API) (model.Value, promv1.Warnings, error) {
		return api.QueryRange(ctx, query, steps)
	})
	return slices.DeleteFunc(matrix, func(series *model.SampleStream) bool { return series == nil }), err
}

func ask[R model.Value](ctx context.Context, s *session, query func(context.Context, promv1.API) (model.Value, promv1.Warnings, error)) (result R, _ error) {
	timed, cancel := context.WithTimeout(ctx, s.server.timeout)
	defer cancel()
	e := &exchange{session: s}
	value, warnings, err := query(timed, promv1.NewAPI(e))
	if e.answered {
		s.decoding.Unlock()
	}
	switch {
	case err != nil && timed.Err() != nil && ctx.Err() == nil:
		return result, fmt.Errorf("%s gave no answer within %s (prometheus.timeout)", s.server, s.server.timeout)
	case e.answered && (err != nil || value == nil):
		return result, fmt.Errorf("%s: %s", s.server, s.describe(&unexpected{status: http.StatusOK, body: e.start}))
	case err != nil:
		return result, fmt.Errorf("%s: %s", s.server, s.describe(err))
	}
	result, ok := value.(R)
	if !ok {
		return result, fmt.Errorf("%s answered with a result of type %q: the query must give one labelled value for each node or pod", s.server, value.Type())
	}
	if s.warn != nil {
		for _, warning := range warnings[:min(len(warnings), maxWarnings)] {
			s.warn(s.excerpt(warning))
		}
	}
	return result, nil
}

// exchange carries one query of the Prometheus client, with the session's credentials and within the limits.
type exchange struct {
	*session
	// answered is set by a whole reply with status 200, with which it takes the lock for decoding. start is how that began.
	answered bool
	start    []byte
}

func (e *exchange) URL(endpoint string, _ map[string]string) *url.URL {
	return e.server.url.JoinPath(endpoint)
}

func (e *exchange) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	request = request.WithContext(ctx)
	if request.ContentLength <= longestGet {
		form, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, nil, err
		}
		request.URL.RawQuery = string(form)
		request = (&http.Request{Method: http.MethodGet, URL: request.URL, Header: http.Header{}}).WithContext(ctx)
	}
	maps.Copy(request.Header, e.header)
	request.Host = e.header.Get("Host")
	response, err := e.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, &unexpected{status: response.StatusCode, body: startOf(response.Body)}
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return nil, nil, err
	case len(body) > maxReplyBytes:
		return nil, nil, errTooLarge
	case bytes.Count(body, []byte("{"))/2-1 > maxSeries:
		// The reply and its data are an object each, and so are a series and its labels.
		return nil, nil, errTooManySeries
	}
	e.decoding.Lock()
	e.answered, e.start = true, body[:min(len(body), maxErrorBytes)]
	return response, body, nil
}

// startOf returns as much of an error page as can be had, up to a limit.
func startOf(body io.Reader) []byte {
	start, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes))
	return start
}

// unexpected is an answer that holds no result: Prometheus's own error, or somebody's error page.
type unexpected struct {
	status int
	body   []byte
	// tunnel is set if it is the proxy's answer to CONNECT.
	tunnel bool
}

func (u *unexpected) Error() string { return "status " + strconv.Itoa(u.status) }

// checkTunnel keeps what a proxy says as it refuses a tunnel, of which the HTTP client would keep only the status text.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	// The transport closes the connection once this returns, which ends a read that is still waiting.
	read := make(chan []byte, 1)
	go func() { read <- startOf(response.Body) }()
	refusal := &unexpected{status: response.StatusCode, tunnel: true}
	select {
	case refusal.body = <-read:
	case <-time.After(time.Second):
	}
	return refusal
}

// describe words an error for the user, with no credential and no query string in it.
func (s *session) describe(err error) string {
	if u, ok := errors.AsType[*unexpected](err); ok {
		return s.describeUnexpected(u)
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	text := s.excerpt(err.Error())
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		text += " (see --prometheus-ca-file, or prometheus.tls.caFile and serverName)"
	}
	return text
}

func (s *session) describeUnexpected(u *unexpected) string {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", u.status, http.StatusText(u.status)))
	var own struct{ ErrorType, Error string }
	var text string
	switch {
	case u.tunnel:
		text = "the proxy refused with " + status
	case json.Unmarshal(u.body, &own) == nil && own.ErrorType != "":
		return fmt.Sprintf("it answered %s: %s", status, s.excerpt(own.Error))
	case u.status == http.StatusOK:
		text = "it answered " + status + ", but not with a query result"
	default:
		text = "it answered " + status
	}
	if len(bytes.TrimSpace(u.body)) > 0 {
		text += ": " + s.excerpt(string(u.body))
	}
	denied := u.status == http.StatusUnauthorized || u.status == http.StatusForbidden
	if denied && !u.tunnel && s.header.Get("Authorization") == "" && s.server.url.User == nil {
		text += " (no token was sent: give --prometheus-token-file, or set prometheus.authToken)"
	}
	return text
}
