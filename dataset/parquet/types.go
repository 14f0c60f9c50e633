package parquet

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"gputrain/dataset"
	"gputrain/dataset/internal/decimal"
	"gputrain/dataset/internal/half"
	"gputrain/dataset/internal/table"
)

// converter returns a value that is not null as a text, or else as a number. Where rounded is set, the
// nearest float64 will do.
type converter func(v parquet.Value, rounded bool) (float64, string)

// readType returns what a column declares about itself, and how its values are read.
func readType(leaf *parquet.Column, n *note) (table.Type, converter) {
	var logical format.LogicalTypeValue
	if annotation := leaf.Type().LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	physical := leaf.Type().Kind()
	kind := table.NumberType()
	var convert converter
	switch {
	case n.perSecond > 0 && physical == parquet.Int64:
		kind.Unit, convert = "seconds", readDuration(logical, n.perSecond)
	case n.half && physical == parquet.FixedLenByteArray:
		convert = readHalf
	default:
		convert = numberConverter(physical, logical)
	}
	if convert == nil {
		kind, convert = textConverter(physical, logical)
	}
	switch logical.(type) {
	case *format.NullType:
		kind.Ignore = table.ReasonEmpty
	case *format.EnumType:
		kind.Role = dataset.Categorical
	}
	if n.categorical {
		kind.Role = dataset.Categorical
	}
	if n.index {
		kind = kind.AsIndex()
	}
	return kind, convert
}

// numberConverter returns nil for a type that holds no numbers.
func numberConverter(physical parquet.Kind, logical format.LogicalTypeValue) converter {
	switch logical := logical.(type) {
	case *format.DateType, *format.TimeType, *format.TimestampType:
		return nil
	case *format.DecimalType:
		return func(v parquet.Value, rounded bool) (float64, string) {
			return readDecimal(v, int(logical.Scale), rounded)
		}
	case *format.IntType:
		if !logical.IsSigned && physical == parquet.Int32 {
			return func(v parquet.Value, _ bool) (float64, string) { return float64(v.Uint32()), "" }
		} else if !logical.IsSigned {
			return func(v parquet.Value, _ bool) (float64, string) { return 0, strconv.FormatUint(v.Uint64(), 10) }
		}
	}
	switch physical {
	case parquet.Boolean:
		return func(v parquet.Value, _ bool) (float64, string) { return 0, strconv.FormatBool(v.Boolean()) }
	case parquet.Int32:
		return func(v parquet.Value, _ bool) (float64, string) { return float64(v.Int32()), "" }
	case parquet.Int64:
		return readInteger
	case parquet.Float:
		return func(v parquet.Value, _ bool) (float64, string) { return float64(v.Float()), "" }
	case parquet.Double:
		return func(v parquet.Value, _ bool) (float64, string) { return v.Double(), "" }
	default:
		return nil
	}
}

// textConverter is for strings, dates and times, and for the types that make no features but may be ids.
func textConverter(physical parquet.Kind, logical format.LogicalTypeValue) (table.Type, converter) {
	const (
		day       = 24 * 60 * 60
		julianDay = 2_440_588 // of 1 January 1970
	)
	reason, role := table.ReasonDates, dataset.Date
	var write func(v parquet.Value) string
	switch logical := logical.(type) {
	case *format.DateType:
		write = func(v parquet.Value) string { return time.Unix(int64(v.Int32())*day, 0).UTC().Format(time.DateOnly) }
	case *format.TimeType:
		role = dataset.TimeOfDay
		write = func(v parquet.Value) string { return timeOf(v.Int64(), logical.Unit).Format(table.ClockLayout) }
	case *format.TimestampType:
		layout := table.MomentLayout
		if logical.IsAdjustedToUTC {
			layout = table.ZonedLayout
		}
		write = func(v parquet.Value) string { return timeOf(v.Int64(), logical.Unit).Format(layout) }
	case *format.UUIDType:
		reason, write = "an id", func(v parquet.Value) string { return uuid.UUID(v.ByteArray()).String() }
	}
	switch {
	case write != nil:
	case physical == parquet.ByteArray:
		return table.Type{Text: true}, readString
	case physical == parquet.Int96: // Spark's timestamps: the nanoseconds, then the day.
		write = func(v parquet.Value) string {
			words := v.Int96()
			return time.Unix((int64(words[2])-julianDay)*day, int64(words[1])<<32|int64(words[0])).UTC().Format(table.MomentLayout)
		}
	default:
		reason, write = "binary data", func(v parquet.Value) string { return hex.EncodeToString(v.ByteArray()) }
	}
	kind := table.Type{Role: dataset.Categorical, Ignore: reason}
	if reason == table.ReasonDates {
		kind = table.DatesType(role)
	}
	return kind, func(v parquet.Value, _ bool) (float64, string) { return math.NaN(), write(v) }
}

func unitsPerSecond(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1e3
	case *format.MicroSeconds:
		return 1e6
	}
	return 1e9
}

func timeOf(count int64, unit format.TimeUnit) time.Time {
	return table.Moment(count, unitsPerSecond(unit))
}

func readString(v parquet.Value, _ bool) (float64, string) {
	return math.NaN(), table.Trim(string(v.ByteArray()))
}

func readHalf(v parquet.Value, _ bool) (float64, string) {
	return half.Value(binary.LittleEndian.Uint16(v.ByteArray())), ""
}

func readInteger(v parquet.Value, rounded bool) (float64, string) {
	return table.Integer(v.Int64(), rounded)
}

// readDuration gives seconds.
func readDuration(logical format.LogicalTypeValue, perSecond int64) converter {
	if stored, isTime := logical.(*format.TimeType); isTime { // fastparquet converts durations to these.
		perSecond = unitsPerSecond(stored.Unit)
	}
	return func(v parquet.Value, _ bool) (float64, string) { return table.Seconds(v.Int64(), perSecond), "" }
}

// readDecimal reads a decimal, whose digits are an integer or one in big-endian bytes.
func readDecimal(v parquet.Value, scale int, rounded bool) (float64, string) {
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
	const maxScale = 76 // of Arrow's widest decimals
	if rounded || scale < 0 || scale > maxScale {
		value, _ := decimal.Scan(strconv.AppendInt(append(text, 'e'), int64(-scale), 10))
		return value, ""
	}
	digits, negative := strings.CutPrefix(string(text), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		digits = "-" + digits
	}
	return 0, digits
}
