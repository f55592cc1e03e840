//go:build unix

package serve

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharePort lets other processes listen on the port. Go sets SO_REUSEADDR on every listener by itself.
func sharePort(_, _ string, conn syscall.RawConn) error {
	var setErr error
	err := conn.Control(func(fd uintptr) { setErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, setErr)
}
