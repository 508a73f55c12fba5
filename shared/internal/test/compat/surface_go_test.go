package compat

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGoPackages(t *testing.T) {
	listed, err := runGo("list", "-export", "-f", "{{.ImportPath}} {{.Export}}",
		"./shared/protocol/...", "./shared/client/...", "./shared/agent/...")
	require.NoError(t, err)
	exportFiles := map[string]string{}
	for line := range strings.Lines(listed) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.Contains(path, "/internal/") {
			exportFiles[path] = file
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})

	s := surface{}
	for path := range exportFiles {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		s.offer(pkg.Name(), "package %s", path)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				s.describeObject(pkg.Name()+"."+name, pkg.Scope().Lookup(name))
			}
		}
	}
	checkSurface(t, "go.txt", s)
}

func (s surface) describeObject(subject string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.offer(subject, "const %s = %s", typeText(object.Type()), object.Val().ExactString())
	case *types.Var:
		s.offer(subject, "var %s", typeText(object.Type()))
	case *types.Func:
		s.offer(subject, "%s", typeText(object.Type()))
	case *types.TypeName:
		s.describeType(subject, object.Type())
	}
}

func (s surface) describeType(subject string, named types.Type) {
	if types.Comparable(named) {
		s.offer(subject, "comparable")
	}
	s.describeMethods(subject, "method", named)
	s.describeMethods(subject, "pointer method", types.NewPointer(named))

	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		s.offer(subject, "struct")
		s.describeFields(subject, underlying)
	case *types.Interface:
		s.offer(subject, "interface")
		for method := range underlying.Methods() {
			s.demand(subject, "method %s", method.Name()) // of the users' own implementations
		}
	default:
		s.offer(subject, "type %s", typeText(underlying))
	}
}

func (s surface) describeMethods(subject, kind string, receiver types.Type) {
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			s.offer(subject, "%s %s %s", kind, method.Obj().Name(), typeText(method.Type()))
		}
	}
}

func (s surface) describeFields(subject string, structure *types.Struct) {
	for i := range structure.NumFields() {
		field := structure.Field(i)
		if !field.Exported() {
			continue
		}
		kind := "field"
		if field.Embedded() {
			kind = "embedded field"
		}
		jsonName, _, _ := strings.Cut(reflect.StructTag(structure.Tag(i)).Get("json"), ",")
		if jsonName != "" {
			jsonName = ", in JSON " + jsonName
		}
		s.offer(subject, "%s %s %s%s", kind, field.Name(), typeText(field.Type()), jsonName)
	}
}

// unexportedType matches the name of a type that no user can write, and so is free to change.
var unexportedType = regexp.MustCompile(`\b\w+\.[a-z]\w*`)

func typeText(t types.Type) string {
	text := types.TypeString(withoutNames(t), (*types.Package).Name)
	return unexportedType.ReplaceAllString(text, "unexported")
}

// withoutNames drops the names of a function's parameters and results, which no caller depends on.
func withoutNames(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams().Len() > 0 {
		return t
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for variable := range tuple.Variables() {
			variables = append(variables, types.NewParam(token.NoPos, nil, "", withoutNames(variable.Type())))
		}
		return types.NewTuple(variables...)
	}
	parameters := unnamed(signature.Params())
	results := unnamed(signature.Results())
	return types.NewSignatureType(nil, nil, nil, parameters, results, signature.Variadic())
}
