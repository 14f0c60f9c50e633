package source

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"gputrain/graph"
)

// spellings holds each primitive as an expression over its operands.
var spellings = [graph.Ops]string{
	graph.Add:          "%[1]s + %[2]s",
	graph.Sub:          "%[1]s - %[2]s",
	graph.Mul:          "%[1]s * %[2]s",
	graph.Div:          "%[1]s / %[2]s",
	graph.Max:          "%[1]s > %[2]s || %[1]s != %[1]s ? %[1]s : %[2]s", // Unlike fmax, this keeps a NaN.
	graph.Greater:      "T(%[1]s > %[2]s)",
	graph.GreaterEqual: "T(%[1]s >= %[2]s)",
	graph.Equal:        "T(%[1]s == %[2]s)",
	graph.Abs:          "fabs(%[1]s)",
	graph.Sqrt:         "sqrt(%[1]s)",
	graph.Exp:          "exp(%[1]s)",
	graph.Log:          "log(%[1]s)",
}

// Function prints a program as a device function over float or double. Its parameters are the
// inputs, and then a reference for each output. No text of the program's own gets into the code.
func Function(name string, program *graph.Program) string {
	value := func(place int) string { return fmt.Sprint("v", place) }
	var parameters []string
	var body strings.Builder
	for place, in := range program.Code {
		switch in.Op {
		case graph.Input:
			parameters = append(parameters, "T "+value(place))
		case graph.Constant:
			fmt.Fprintf(&body, "  const T %s = T(%s);\n", value(place), literal(in.Value))
		default:
			fmt.Fprintf(&body, "  const T %s = %s;\n", value(place), fmt.Sprintf(spellings[in.Op], value(in.A), value(in.B)))
		}
	}
	for i, place := range program.Outputs {
		parameters = append(parameters, fmt.Sprint("T &out", i))
		fmt.Fprintf(&body, "  out%d = %s;\n", i, value(place))
	}
	return fmt.Sprintf("template <class T> __device__ __forceinline__ void %s(%s) {\n%s}\n",
		name, strings.Join(parameters, ", "), body.String())
}

// literal spells a number exactly. NVRTC has no names for infinity and NaN.
func literal(value float64) string {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return fmt.Sprintf("__longlong_as_double((long long)%#xull)", math.Float64bits(value))
	}
	return fmt.Sprintf("%x", value)
}

// Declare prints Go structs as C structs of the same layout, with each field's first letter in lower
// case. A field is an int, a float64, a bool, an earlier struct, or an address whose tag `to` names
// what it points at.
func Declare(records ...any) string {
	spelled := map[reflect.Kind]string{reflect.Int: "long long ", reflect.Float64: "double ", reflect.Bool: "bool "}
	var text strings.Builder
	for _, record := range records {
		layout := reflect.TypeOf(record)
		fmt.Fprintf(&text, "struct %s {\n", layout.Name())
		for field := range layout.Fields() {
			kind, plain := spelled[field.Type.Kind()]
			if target := field.Tag.Get("to"); target != "" {
				kind = target + " *"
			} else if !plain {
				kind = field.Type.Name() + " "
			}
			fmt.Fprintf(&text, "  %s%s%s;\n", kind, strings.ToLower(field.Name[:1]), field.Name[1:])
		}
		fmt.Fprintf(&text, "};\nstatic_assert(sizeof(%s) == %d, \"Go has another layout\");\n", layout.Name(), layout.Size())
	}
	return text.String()
}
