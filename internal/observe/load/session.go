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
	"time"
	"unicode"
)

const (
	// longestGet is the longest query string sent in a URL. Every proxy passes a GET, but not a long one.
	longestGet = 4000
	// mostErrorBytes of an unexpected reply are read, and mostShown of them repeated.
	mostErrorBytes = 64 << 10
	mostShown      = 300
)

// session is one round of queries, with the credentials of that moment.
type session struct {
	server *server
	client *http.Client
	header http.Header
	// hide blanks the credentials in a text, since a server may echo them.
	hide *strings.Replacer
}

func hider(token string, headers map[string]string, addresses ...*url.URL) *strings.Replacer {
	secrets := []string{token}
	for value := range maps.Values(headers) {
		// A short value is a tenant's name or a flag, and to blank it would garble the message.
		if _, credentials, _ := strings.Cut(value, " "); len(value) >= 8 {
			secrets = append(secrets, value, credentials)
		}
	}
	for _, address := range addresses {
		if address != nil && address.User != nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password, base64.StdEncoding.EncodeToString([]byte(address.User.Username()+":"+password)))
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
	if len(text) > mostShown {
		text = text[:mostShown] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// instant evaluates a query at one time.
func (s *session) instant(ctx context.Context, query string, at time.Time) (*reply, error) {
	return s.ask(ctx, "query", "vector", url.Values{"query": {query}, "time": {timestamp(at)}})
}

// over evaluates a query at each of the steps.
func (s *session) over(ctx context.Context, query string, steps steps) (*reply, error) {
	return s.ask(ctx, "query_range", "matrix", url.Values{
		"query": {query}, "start": {timestamp(steps.first)}, "end": {timestamp(steps.last)}, "step": {seconds(steps.every.Milliseconds())},
	})
}

func timestamp(t time.Time) string { return seconds(t.UnixMilli()) }

func seconds(milliseconds int64) string {
	return strconv.FormatFloat(float64(milliseconds)/1000, 'f', 3, 64)
}

func (s *session) ask(ctx context.Context, endpoint, resultType string, params url.Values) (*reply, error) {
	timed, cancel := context.WithTimeout(ctx, s.server.timeout)
	defer cancel()
	r, err := s.exchange(timed, endpoint, params)
	switch {
	case err != nil && timed.Err() != nil && ctx.Err() == nil:
		return nil, fmt.Errorf("%s gave no answer within %s (prometheus.timeout)", s.server, s.server.timeout)
	case err != nil:
		return nil, fmt.Errorf("%s: %s", s.server, s.describe(err))
	case r.Data.ResultType != resultType:
		return nil, fmt.Errorf("%s answered with a result of type %q: the query must give one labelled value for each node or pod", s.server, s.excerpt(r.Data.ResultType))
	}
	return r, nil
}

func (s *session) exchange(ctx context.Context, endpoint string, params url.Values) (*reply, error) {
	request, err := s.request(ctx, endpoint, params)
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, mostErrorBytes))
		return nil, &unexpected{status: response.StatusCode, body: body}
	}
	if response.ContentLength > mostReplyBytes {
		return nil, errTooLarge
	}
	return readReply(response.Body)
}

func (s *session) request(ctx context.Context, endpoint string, params url.Values) (*http.Request, error) {
	address := s.server.url.JoinPath("api", "v1", endpoint)
	method, form, body := http.MethodGet, params.Encode(), io.Reader(nil)
	if len(form) > longestGet {
		method, body = http.MethodPost, strings.NewReader(form)
	} else {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+form, "&")
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header = s.header.Clone()
	request.Host = cmp.Or(s.header.Get("Host"), request.Host)
	if body != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return request, nil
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
	go func() {
		body, _ := io.ReadAll(io.LimitReader(response.Body, mostErrorBytes))
		read <- body
	}()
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
