package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"

	"github.com/evenkeel-io/descheduler/internal/file/document"
)

const module = "github.com/evenkeel-io/descheduler/"

// comments finds what fields mean. Those without a description gather in err.
type comments struct {
	root string
	// packages holds, for each package read so far, the comments by "Type.Field".
	packages map[string]map[string]string
	err      error
}

func (c *comments) of(f document.Field) string {
	dir, ours := strings.CutPrefix(f.Owner.PkgPath(), module)
	name := f.Owner.Name() + "." + f.Name
	text, fix := hosted[name], "add it to hack/policyreference/hosted.go"
	if ours {
		text, fix = c.in(dir)[name], "give it a doc comment"
	}
	if text == "" {
		c.err = errors.Join(c.err, fmt.Errorf("%s.%s has no description: %s", f.Owner.PkgPath(), name, fix))
	}
	text = strings.Join(strings.Fields(text), " ")
	if rest, ok := strings.CutPrefix(text, f.Name+","); ok {
		return f.Key + "," + rest
	}
	return withoutSubject(text, f.Name)
}

// withoutSubject turns "Window is how far back..." into "How far back...", since the table already names the field.
func withoutSubject(text, name string) string {
	rest, ok := strings.CutPrefix(text, name+" ")
	verb, after, _ := strings.Cut(rest, " ")
	switch {
	case !ok:
		return text
	case verb == "is", verb == "are":
		rest = after
	case verb == "plugins":
		rest = "these " + rest
	}
	if first, _, _ := strings.Cut(rest, " "); first != strings.ToLower(first) {
		return rest
	}
	return strings.ToUpper(rest[:1]) + rest[1:]
}

func (c *comments) in(dir string) map[string]string {
	if c.packages[dir] != nil {
		return c.packages[dir]
	}
	found := map[string]string{}
	paths, err := filepath.Glob(filepath.Join(c.root, dir, "*.go"))
	c.err = errors.Join(c.err, err)
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			c.err = errors.Join(c.err, err)
			continue
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				collect(spec, found)
			}
		}
	}
	if c.packages == nil {
		c.packages = map[string]map[string]string{}
	}
	c.packages[dir] = found
	return found
}

func collect(spec *ast.TypeSpec, found map[string]string) {
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structure.Fields.List {
		for _, name := range field.Names {
			found[spec.Name.Name+"."+name.Name] = field.Doc.Text()
		}
	}
}
