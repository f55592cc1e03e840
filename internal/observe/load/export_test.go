package load

import (
	"context"
	"net"
)

// DialThrough replaces the network, so that a test can use host names without looking any up.
func (r *Reader) DialThrough(dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	r.prometheus.dial = dial
}
