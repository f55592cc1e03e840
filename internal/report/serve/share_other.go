//go:build !unix

package serve

import (
	"errors"
	"syscall"
)

func sharePort(string, string, syscall.RawConn) error {
	return errors.New("--permit-port-sharing is not supported on this system")
}
