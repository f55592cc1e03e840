package app

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel-io/descheduler/internal/report"
)

// readInput hands a file, or for "-" standard input, to read, and puts its name before any error.
func readInput(cmd *cobra.Command, path string, read func(io.Reader) error) error {
	name, in := "standard input", cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		name, in = path, file
	} else if policy := cmd.Flag(policyFileFlag); policy != nil && policy.Value.String() == "-" {
		return usageErrorf("standard input can hold only one file, and --%s has it", policyFileFlag)
	}
	if err := read(in); err != nil {
		return fmt.Errorf("%s: %s", name, report.Safe(err.Error()))
	}
	return nil
}

// writeFile replaces a file only once all of the new one is written. It compresses if the name asks for that.
func writeFile(path string, write func(io.Writer) error) error {
	if strings.HasSuffix(path, ".gz") {
		plain := write
		write = func(w io.Writer) error {
			zipped := gzip.NewWriter(w)
			return cmp.Or(plain(zipped), zipped.Close())
		}
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		// A link, a pipe or a device is written through, not replaced.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err == nil {
		defer os.Remove(file.Name())
		err = cmp.Or(write(file), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
