package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

// A parser holds on to what has an anchor, and to a record of each comment, until the file ends.
const (
	maxHeldBytes = 192 << 20
	nodeBytes    = 200
)

func (r Reader) readYAML(text io.Reader) error {
	pages := newPager(text, r.Lists)
	// One decoder reads all pages, so an alias finds its anchor on an earlier one.
	decoder := yaml.NewDecoder(pages)
	d := partial{Reader: r}
	var held, expanded int
	for {
		var page yaml.Node
		if err := decoder.Decode(&page); errors.Is(err, io.EOF) {
			return d.end()
		} else if err != nil {
			return pages.explain(err)
		}
		root := page.Content[0]
		value, err := document.Resolve(root, 2*MaxItemValues, pages.fileLine) // it counts keys too
		if err != nil {
			return err
		}
		data := value.JSON()
		expanded += len(data)
		if err := checkExpansion("expanding aliases", pages.read, int64(expanded)); err != nil {
			return err
		}
		if held += heldBytes(&page, false); held > maxHeldBytes {
			return fmt.Errorf("anchors and comments take more than %d MiB of memory, which is the limit", maxHeldBytes>>20)
		}
		if root.Tag != continuedTag {
			if err := d.end(); err != nil {
				return err
			}
		}
		in := newTokens(bytes.NewReader(data))
		first, _ := in.Token() // the JSON is valid
		if err := d.add(in, first); err != nil {
			return err
		}
	}
}

func heldBytes(node *yaml.Node, anchored bool) (size int) {
	anchored = anchored || node.Anchor != ""
	if comments := len(node.HeadComment) + len(node.LineComment) + len(node.FootComment); anchored {
		size = nodeBytes + len(node.Anchor) + len(node.Value) + comments
	} else if comments > 0 {
		size = nodeBytes
	}
	for _, child := range node.Content {
		size += heldBytes(child, anchored)
	}
	return size
}
