// Command apidiff fails if the Go API under pkg/ has changed in a way that breaks a program written against the last release.
//
//	go run ./hack/apidiff                  compares this checkout with hack/apidiff/released.txtar
//	go run ./hack/apidiff -describe DIR    prints that file anew, from the checkout of a release
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

const module = "github.com/evenkeel-io/descheduler"

func main() {
	release := flag.String("describe", "", "Checkout whose API to print.")
	flag.Parse()
	if err := run(*release); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(release string) error {
	if release != "" {
		loaded, err := load(release)
		if err == nil {
			_, err = os.Stdout.Write(txtar.Format(describe(public(loaded))))
		}
		return err
	}
	released, err := txtar.ParseFile("hack/apidiff/released.txtar")
	if err != nil {
		return err
	}
	breaks, err := compare(released, ".")
	if err == nil && len(breaks) > 0 {
		err = errors.New("these changes break the released API:\n" + strings.Join(breaks, "\n"))
	}
	return err
}

// load returns the packages under a checkout's pkg/, and any others that are named.
func load(dir string, others ...string) ([]*types.Package, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, append(others, "./pkg/...")...)
	var all []*types.Package
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
		all = append(all, p.Types)
	}
	return all, err
}

func isPublic(path string) bool {
	return strings.HasPrefix(path, module+"/pkg/") && !strings.Contains(path+"/", "/internal/")
}

func public(all []*types.Package) []*types.Package {
	return slices.DeleteFunc(slices.Clone(all), func(p *types.Package) bool { return !isPublic(p.Path()) })
}

// compare returns the incompatible changes between a description and a checkout.
func compare(released *txtar.Archive, dir string) (breaks []string, _ error) {
	stubs := &importer{positions: token.NewFileSet(), files: map[string]*ast.File{}, done: map[string]*types.Package{}}
	var dependencies []string
	for _, file := range released.Files {
		parsed, err := parser.ParseFile(stubs.positions, file.Name, file.Data, 0)
		if err != nil {
			return nil, err
		}
		stubs.files[file.Name] = parsed
		for _, spec := range parsed.Imports {
			if path, _ := strconv.Unquote(spec.Path.Value); !isPublic(path) {
				dependencies = append(dependencies, path)
			}
		}
	}
	loaded, err := load(dir, dependencies...)
	if err != nil {
		return nil, err
	}
	for _, p := range loaded {
		if !isPublic(p.Path()) {
			stubs.done[p.Path()] = p
		}
	}
	old := &apidiff.Module{Path: module}
	for _, file := range released.Files {
		p, err := stubs.Import(file.Name)
		if err != nil {
			return nil, err
		}
		old.Packages = append(old.Packages, p)
	}
	for _, change := range apidiff.ModuleChanges(old, &apidiff.Module{Path: module, Packages: public(loaded)}).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	slices.Sort(breaks)
	return breaks, nil
}

// importer type-checks a description's files against today's dependencies.
type importer struct {
	positions *token.FileSet
	files     map[string]*ast.File
	done      map[string]*types.Package
}

func (i *importer) Import(path string) (_ *types.Package, err error) {
	if i.done[path] == nil {
		config := types.Config{Importer: i, IgnoreFuncBodies: true}
		i.done[path], err = config.Check(path, i.positions, []*ast.File{i.files[path]}, nil)
	}
	return i.done[path], err
}
