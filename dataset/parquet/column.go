package parquet

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/big"
	"strconv"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"gputrain/dataset"
	"gputrain/dataset/internal/decimal"
	"gputrain/dataset/internal/half"
	"gputrain/dataset/internal/table"
	"gputrain/internal/buffer"
	"gputrain/option"
)

// converter returns a value that is not null as a text, or else as a number.
type converter func(parquet.Value) (float64, string)

// column reads one column of the file, a batch at a time.
type column struct {
	name     string
	position int
	kind     table.Type
	convert  converter // nil if the cells are not read

	chunks []chunk // one for each row group that has not been begun
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader

	numbers []float64 // NaN for a null
	texts   []string  // empty until a cell of the batch has one
}

func newColumn(source *parquet.Column, position int, isHalf bool) *column {
	c := &column{name: source.Name(), position: position}
	if !source.Leaf() || source.Repeated() {
		c.kind.Err = option.Errorf("lists and nested columns are not supported: make a column of each value, or give %v", option.Ignore)
		return c
	}
	var logical format.LogicalTypeValue
	if annotation := source.Type().LogicalType(); annotation != nil {
		logical = annotation.Value
	} else if isHalf && source.Type().Kind() == parquet.FixedLenByteArray {
		logical = &format.Float16Type{}
	}
	if c.convert = newConverter(source.Type().Kind(), logical); c.convert == nil {
		c.kind = table.Type{Role: dataset.Ignored, Reason: "dates, times or binary data"}
		return c
	}
	return c
}

func newConverter(kind parquet.Kind, logical format.LogicalTypeValue) converter {
	switch logical := logical.(type) {
	case *format.DateType, *format.TimeType, *format.TimestampType:
		return nil
	case *format.DecimalType:
		return func(v parquet.Value) (float64, string) { return scaled(v, int(logical.Scale)), "" }
	case *format.Float16Type:
		return func(v parquet.Value) (float64, string) {
			return half.Value(binary.LittleEndian.Uint16(v.ByteArray())), ""
		}
	case *format.IntType:
		if !logical.IsSigned && kind == parquet.Int32 {
			return func(v parquet.Value) (float64, string) { return float64(v.Uint32()), "" }
		} else if !logical.IsSigned {
			return func(v parquet.Value) (float64, string) { return 0, strconv.FormatUint(v.Uint64(), 10) }
		}
	}
	switch kind {
	case parquet.Boolean:
		return func(v parquet.Value) (float64, string) { return 0, strconv.FormatBool(v.Boolean()) }
	case parquet.Int32:
		return func(v parquet.Value) (float64, string) { return float64(v.Int32()), "" }
	case parquet.Int64:
		return integer
	case parquet.Float:
		return func(v parquet.Value) (float64, string) { return float64(v.Float()), "" }
	case parquet.Double:
		return func(v parquet.Value) (float64, string) { return v.Double(), "" }
	case parquet.ByteArray:
		return func(v parquet.Value) (float64, string) { return math.NaN(), table.Trim(string(v.ByteArray())) }
	default:
		return nil
	}
}

// integer gives text where float64 would lose digits, which an id needs.
func integer(v parquet.Value) (float64, string) {
	if n := v.Int64(); n > 1<<53 || n < -1<<53 {
		return 0, strconv.FormatInt(n, 10)
	}
	return float64(v.Int64()), ""
}

// scaled returns a decimal, exactly rounded. Its digits are an integer, or one in big-endian bytes.
func scaled(v parquet.Value, scale int) float64 {
	var buffer [64]byte
	var text []byte
	switch v.Kind() {
	case parquet.Int32:
		text = strconv.AppendInt(buffer[:0], int64(v.Int32()), 10)
	case parquet.Int64:
		text = strconv.AppendInt(buffer[:0], v.Int64(), 10)
	default:
		raw := v.ByteArray()
		digits := new(big.Int).SetBytes(raw)
		if raw[0] >= 0x80 {
			digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		text = digits.Append(buffer[:0], 10)
	}
	value, _ := decimal.Scan(strconv.AppendInt(append(text, 'e'), int64(-scale), 10))
	return value
}

func (c *column) isText(row int) bool { return len(c.texts) > 0 && c.texts[row] != "" }

func (c *column) text(row int) string {
	if c.isText(row) {
		return c.texts[row]
	}
	return table.Format(c.numbers[row])
}

// read replaces the batch with the next so many cells.
func (c *column) read(rows int) error {
	c.numbers, c.texts = buffer.Resize(c.numbers, rows), c.texts[:0]
	buffer := make([]parquet.Value, min(rows, 256))
	for row := 0; row < rows; {
		count := min(len(buffer), rows-row) // Cells that are not read stay null.
		if c.convert != nil {
			var err error
			if count, err = c.readValues(buffer[:count]); err != nil {
				return err
			}
		}
		for _, v := range buffer[:count] {
			text := ""
			if c.numbers[row] = math.NaN(); !v.IsNull() {
				c.numbers[row], text = c.convert(v)
			}
			if text != "" {
				if len(c.texts) == 0 {
					c.texts = append(c.texts, make([]string, rows)...)
				}
				c.texts[row] = text
			}
			row++
		}
	}
	return nil
}

// readValues reads at least one value. They are valid until the next call.
func (c *column) readValues(buffer []parquet.Value) (int, error) {
	for {
		if c.page != nil {
			count, err := c.values.ReadValues(buffer)
			if count > 0 {
				return count, nil
			} else if !errors.Is(err, io.EOF) {
				return 0, errors.Join(io.ErrNoProgress, err)
			}
			parquet.Release(c.page)
		}
		var err error
		if c.page, err = c.nextPage(); err != nil {
			return 0, err
		}
		c.values = c.page.Values()
	}
}

// nextPage keeps one chunk open at a time, since an open one holds its last page and its dictionary.
func (c *column) nextPage() (parquet.Page, error) {
	for {
		if c.pages != nil {
			if page, err := c.pages.ReadPage(); !errors.Is(err, io.EOF) {
				return page, err
			}
			if err := c.pages.Close(); err != nil {
				return nil, err
			}
		}
		if len(c.chunks) == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		if err := c.chunks[0].check(); err != nil {
			return nil, err
		}
		c.pages, c.chunks = c.chunks[0].Pages(), c.chunks[1:]
	}
}
