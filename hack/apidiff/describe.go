package main

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
)

// describe writes each package's exported declarations as Go source. That is a small part of
// the compiler's export data, can be read in a review, and does not depend on Go's version.
func describe(all []*types.Package) *txtar.Archive {
	archive := &txtar.Archive{Comment: []byte("The Go API of the last release. `make api-release` writes this file.\n")}
	for _, p := range all {
		d := &description{pkg: p, imports: map[string]string{}}
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				d.declare(object)
			}
		}
		source := "package " + p.Name() + "\n"
		for _, path := range slices.Sorted(maps.Keys(d.imports)) {
			source += fmt.Sprintf("import %s %q\n", d.imports[path], path)
		}
		if d.body.Len() > 0 {
			archive.Files = append(archive.Files, txtar.File{Name: p.Path(), Data: []byte(source + d.body.String())})
		}
	}
	return archive
}

type description struct {
	pkg *types.Package
	// imports maps paths to names.
	imports map[string]string
	body    strings.Builder
}

func (d *description) qualify(p *types.Package) string {
	if p == d.pkg {
		return ""
	}
	if d.imports[p.Path()] == "" {
		name := p.Name()
		for slices.Contains(slices.Collect(maps.Values(d.imports)), name) {
			name += "_"
		}
		d.imports[p.Path()] = name
	}
	return d.imports[p.Path()]
}

func (d *description) spell(t types.Type) string { return types.TypeString(t, d.qualify) }

func (d *description) signature(f *types.Func) string {
	return f.Name() + strings.TrimPrefix(d.spell(f.Type()), "func")
}

func (d *description) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		kind := d.spell(object.Type())
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		fmt.Fprintf(&d.body, "const %s %s = %s\n", object.Name(), kind, object.Val().ExactString())
	case *types.Func:
		fmt.Fprintf(&d.body, "func %s {}\n", d.signature(object))
	case *types.TypeName:
		d.declareType(object)
	default:
		fmt.Fprintln(&d.body, types.ObjectString(object, d.qualify))
	}
}

func (d *description) declareType(object *types.TypeName) {
	named, defined := object.Type().(*types.Named)
	if !defined {
		fmt.Fprintln(&d.body, types.ObjectString(object, d.qualify))
		return
	}
	underlying := named.Underlying()
	if whole, ok := underlying.(*types.Struct); ok {
		fields := slices.DeleteFunc(slices.Collect(whole.Fields()), func(f *types.Var) bool { return !f.Exported() })
		underlying = types.NewStruct(fields, nil)
		if types.Comparable(underlying) && !types.Comparable(whole) {
			// This stands for the private fields that forbid ==.
			underlying = types.NewStruct(append(fields, types.NewField(0, d.pkg, "_", types.NewSlice(types.Typ[types.Int]), false)), nil)
		}
	}
	fmt.Fprintf(&d.body, "type %s %s\n", d.spell(named), d.spell(underlying))
	for method := range named.Methods() {
		if method.Exported() {
			fmt.Fprintf(&d.body, "func (%s) %s {}\n", d.spell(method.Signature().Recv().Type()), d.signature(method))
		}
	}
}
