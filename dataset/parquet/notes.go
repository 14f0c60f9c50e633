package parquet

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// note is what a file's footer says of a column, beyond the type that the decoder gives it.
type note struct {
	index       bool // of a pandas table
	categorical bool
	half        bool  // of 16-bit floats
	perSecond   int64 // for durations, how many of their units make a second
}

// readNotes returns the notes by the name of the column.
func readNotes(file *parquet.File) (map[string]*note, error) {
	notes := map[string]*note{}
	for _, stored := range file.Root().Columns() {
		notes[stored.Name()] = &note{}
	}
	of := func(name string) *note { return cmp.Or(notes[name], &note{}) }
	top, left := "", int32(0) // the top-level column, and how many of its elements are yet to come
	for _, element := range file.Metadata().Schema[1:] {
		if left == 0 {
			top, left = element.Name, 1
		}
		left += element.NumChildren.V - 1
		if _, isHalf := element.LogicalType.Value.(*format.Float16Type); isHalf {
			of(top).half = true
		}
	}
	if text, found := file.Lookup("pandas"); found {
		if err := readPandas(text, of); err != nil {
			return nil, fmt.Errorf("in what pandas says of the columns: %w", err)
		}
	}
	if text, found := file.Lookup("ARROW:schema"); found {
		if err := readArrow(text, of); err != nil {
			return nil, fmt.Errorf("in Arrow's schema: %w", err)
		}
	}
	return notes, nil
}

// readPandas reads the JSON that pandas documents under "Storing pandas DataFrame objects in Apache
// Parquet format".
func readPandas(text string, of func(name string) *note) error {
	var frame struct {
		Index   []any `json:"index_columns"` // a name, or a range that is not stored
		Columns []struct {
			Name       any    `json:"field_name"`
			PandasType string `json:"pandas_type"`
			NumpyType  string `json:"numpy_type"`
		} `json:"columns"`
	}
	// Python writes NaN for a name that is not there, which is no JSON.
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, `": NaN`, `": null`)), &frame); err != nil {
		return err
	}
	for _, index := range frame.Index {
		if name, isName := index.(string); isName {
			of(name).index = true
		}
	}
	units := map[string]int64{"timedelta64[s]": 1, "timedelta64[ms]": 1e3, "timedelta64[us]": 1e6, "timedelta64[ns]": 1e9}
	for _, column := range frame.Columns {
		n := of(fmt.Sprint(column.Name))
		n.categorical = column.PandasType == "categorical"
		n.perSecond = units[column.NumpyType]
	}
	return nil
}

// The places of fields in the tables of Arrow's Message.fbs and Schema.fbs, and one of its types.
const (
	messageHeader   = 2
	schemaFields    = 1
	fieldName       = 0
	fieldTypeKind   = 2
	fieldType       = 3
	fieldDictionary = 4
	durationUnit    = 0

	durationKind = 18
)

// readArrow reads the schema that PyArrow, Polars and R's arrow store. It alone tells their durations
// from integers, and their categories from strings.
func readArrow(text string, of func(name string) *note) error {
	message, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return err
	}
	message = bytes.TrimPrefix(message, []byte{0xff, 0xff, 0xff, 0xff})[4:] // A mark may come before the length.
	at := func(position flatbuffers.UOffsetT) *flatbuffers.Table {
		return &flatbuffers.Table{Bytes: message, Pos: position + flatbuffers.GetUOffsetT(message[position:])}
	}
	slot := func(place int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*place) }
	offset := func(t *flatbuffers.Table, place int) flatbuffers.UOffsetT {
		return flatbuffers.UOffsetT(t.Offset(slot(place)))
	}
	child := func(t *flatbuffers.Table, place int) *flatbuffers.Table { return at(t.Pos + offset(t, place)) }

	schema := child(at(0), messageHeader)
	fields := offset(schema, schemaFields)
	for k := range schema.VectorLen(fields) {
		field := at(schema.Vector(fields) + flatbuffers.UOffsetT(4*k))
		if offset(field, fieldName) == 0 {
			continue
		}
		n := of(string(field.ByteVector(field.Pos + offset(field, fieldName))))
		n.categorical = n.categorical || offset(field, fieldDictionary) != 0
		if field.GetByteSlot(slot(fieldTypeKind), 0) == durationKind {
			const milliseconds = 1 // the default
			n.perSecond = [...]int64{1, 1e3, 1e6, 1e9}[child(field, fieldType).GetInt16Slot(slot(durationUnit), milliseconds)]
		}
	}
	return nil
}
