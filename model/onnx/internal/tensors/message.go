package tensors

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protocol buffer. The functions below build those of onnx.proto, and name each
// field beside its number.
type message []byte

func (m message) integer(field protowire.Number, value int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) bytes(field protowire.Number, values ...message) message {
	for _, value := range values {
		m = protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
	}
	return m
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = m.bytes(field, message(value))
	}
	return m
}

// opening starts a field whose content, of so many bytes, is written after it.
func (m message) opening(field protowire.Number, size int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(size))
}

// Type is the type of a tensor's elements, as TensorProto.DataType numbers it.
type Type int64

// The types.
const (
	Float  Type = 1
	Int32  Type = 6
	Int64  Type = 7
	String Type = 8
	Bool   Type = 9
	Double Type = 11
)

func (t Type) String() string {
	return map[Type]string{Float: "float32", Int32: "int32", Int64: "int64", String: "string", Bool: "bool", Double: "float64"}[t]
}

// Element is what a constant can hold.
type Element interface {
	float32 | float64 | int32 | int64 | string
}

// tensor returns a TensorProto.
func tensor[T Element](name Value, elements []T, shape []int) message {
	m := message{}.text(8, string(name)) // name
	for _, size := range shape {
		m = m.integer(1, int64(size)) // dims
	}
	var elementType Type
	switch elements := any(elements).(type) {
	case []string:
		return m.integer(2, int64(String)).text(6, elements...) // data_type, string_data
	case []float32:
		elementType = Float
	case []float64:
		elementType = Double
	case []int32:
		elementType = Int32
	case []int64:
		elementType = Int64
	}
	m = m.integer(2, int64(elementType)).opening(9, binary.Size(elements)) // data_type, raw_data
	m, _ = binary.Append(m, binary.LittleEndian, elements)                 // It fails only for types of no fixed size.
	return m
}

// Attribute is an AttributeProto: a setting of an operator.
type Attribute message

func attribute(name string, kind int64) message {
	return message{}.text(1, name).integer(20, kind) // name, type
}

// Int returns an attribute that is an integer.
func Int(name string, value int) Attribute {
	return Attribute(attribute(name, 2).integer(3, int64(value))) // INT, i
}

// Ints returns an attribute that is a list of integers.
func Ints(name string, values ...int) Attribute {
	m := attribute(name, 7) // INTS
	for _, value := range values {
		m = m.integer(8, int64(value)) // ints
	}
	return Attribute(m)
}

func stringsAttribute(name string, values []string) Attribute {
	return Attribute(attribute(name, 8).text(9, values...)) // STRINGS, strings
}

func graphAttribute(name string, graph message) Attribute {
	return Attribute(attribute(name, 5).bytes(6, graph)) // GRAPH, g
}

// node returns a NodeProto.
func node(domain, operator string, attributes []Attribute, inputs, outputs []Value) message {
	m := message{}.text(4, operator).text(7, domain) // op_type, domain
	for _, input := range inputs {
		m = m.text(1, string(input)) // input
	}
	for _, output := range outputs {
		m = m.text(2, string(output)) // output
	}
	for _, a := range attributes {
		m = m.bytes(5, message(a)) // attribute
	}
	return m
}

// Rows, in a shape, is the number of rows, which is not known until the graph runs.
const Rows = -1

// Port is an input or an output of a graph.
type Port struct {
	Name  Value
	Type  Type
	Shape []int
	Doc   string
}

// valueInfo returns a ValueInfoProto. rows is the name that it gives to the size Rows.
func (p Port) valueInfo(rows string) message {
	var shape message
	for _, size := range p.Shape {
		if size == Rows {
			shape = shape.bytes(1, message{}.text(2, rows)) // dim, dim_param
		} else {
			shape = shape.bytes(1, message{}.integer(1, int64(size))) // dim, dim_value
		}
	}
	tensorType := message{}.integer(1, int64(p.Type)).bytes(2, shape)                                // elem_type, shape
	return message{}.text(1, string(p.Name)).bytes(2, message{}.bytes(1, tensorType)).text(3, p.Doc) // name, type, doc_string
}

// graphProto returns a GraphProto without initializers.
func graphProto(name, rows string, nodes []message, inputs, outputs []Port) message {
	m := message{}.bytes(1, nodes...).text(2, name) // node, name
	for _, input := range inputs {
		m = m.bytes(11, input.valueInfo(rows)) // input
	}
	for _, output := range outputs {
		m = m.bytes(12, output.valueInfo(rows)) // output
	}
	return m
}

// The versions of the format and of its operators, which are those of ONNX 1.12.
const (
	formatVersion = 8
	Opset         = 17
	domainML      = "ai.onnx.ml"
	opsetML       = 2
)

// modelProto returns a ModelProto in pieces, so that the initializers need no copying.
func modelProto(graph message, initializers []message, usesML bool, metadata [][2]string) (pieces []message) {
	head := message{}.integer(1, formatVersion).text(2, "gputrain") // ir_version, producer_name
	head = head.bytes(8, message{}.text(1, "").integer(2, Opset))   // opset_import: domain, version
	if usesML {
		head = head.bytes(8, message{}.text(1, domainML).integer(2, opsetML))
	}
	for _, entry := range metadata {
		head = head.bytes(14, message{}.text(1, entry[0]).text(2, entry[1])) // metadata_props: key, value
	}
	pieces = []message{graph}
	for _, initializer := range initializers {
		pieces = append(pieces, message{}.opening(5, len(initializer)), initializer) // initializer
	}
	return append([]message{head.opening(7, sizeOf(pieces))}, pieces...) // graph
}

func sizeOf(pieces []message) (size int) {
	for _, piece := range pieces {
		size += len(piece)
	}
	return size
}
