// Package generate writes made-up data sets as LIBSVM text.
package generate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"gputrain/internal/finite"
)

// Shape is a recipe for generated data, written KIND(ROWS,COLUMNS,X), or without X if it has none:
//
//	gauss(n,d,μ)        y is ±1, and x is normal with unit variance around y·μ/√d in every column
//	unscaled(n,d,μ)     gauss, with each column shifted, and stretched by a factor from 1 to 1000
//	shifted(n,d,μ)      y is ±1, and x is standard normal, but around y·μ/2 in every tenth column
//	duplicates(n,d,k)   rows drawn from k rows of gauss(k,d,2), with one label in twenty flipped
//	classes(n,d,k)      k classes, each normal with unit variance around a centre of its own
//	sparse(n,d,k)       text-like rows of unit length, of about k words each; two classes
//	wave(n,d,σ)         regression on a smooth function of uniform x, with noise of deviation σ
//	ridge(n,d)          x is standard normal; y is the sign of sin 2x₁ + x₂x₃ + (x₄² − 1)/2 + noise of deviation ½
//
// A shape gives the same rows every time.
type Shape struct {
	Kind          string
	Rows, Columns int
	X             float64
}

// The largest shapes. Dense rows are held one at a time, so the disk is what limits the rest.
const (
	maxShapeRows    = 1e9
	maxShapeColumns = 1e7
)

// row is one generated example. columns count from 0, and nil stands for all of them.
type row struct {
	label   float64
	columns []int
	values  []float64
}

// generators fill in a row from a random stream.
func generators() map[string]func(Shape, *rand.Rand, *row) {
	return map[string]func(Shape, *rand.Rand, *row){
		"gauss": Shape.gauss, "unscaled": Shape.unscaled, "shifted": Shape.shifted, "duplicates": Shape.duplicates,
		"classes": Shape.classes, "sparse": Shape.sparse, "wave": Shape.wave, "ridge": Shape.ridge,
	}
}

// IsShape tells a shape from the name of a file.
func IsShape(text string) bool { return strings.HasSuffix(text, ")") }

// Parse reads a shape as Shape describes it.
func Parse(text string) (Shape, error) {
	kind, list, _ := strings.Cut(strings.TrimSpace(text), "(")
	list, closed := strings.CutSuffix(list, ")")
	fields := strings.Split(list, ",")
	if kind == "ridge" {
		fields = append(fields, "0")
	}
	if generators()[kind] == nil || !closed || len(fields) != 3 {
		kinds := strings.Join(slices.Sorted(maps.Keys(generators())), ", ")
		return Shape{}, fmt.Errorf("%q is not KIND(ROWS,COLUMNS,X) with a kind among %s; ridge takes no X", text, kinds)
	}
	rows, rowsErr := finite.Parse(strings.TrimSpace(fields[0]))
	columns, columnsErr := finite.Parse(strings.TrimSpace(fields[1]))
	x, xErr := finite.Parse(strings.TrimSpace(fields[2]))
	if err := errors.Join(rowsErr, columnsErr, xErr); err != nil {
		return Shape{}, fmt.Errorf("%s: %w", text, err)
	}
	if rows < 2 || rows > maxShapeRows || columns < 1 || columns > maxShapeColumns {
		return Shape{}, fmt.Errorf("%s: a shape has 2 to %.0e rows and 1 to %.0e columns", text, maxShapeRows, maxShapeColumns)
	}
	isCount := kind == "duplicates" || kind == "classes" || kind == "sparse"
	if isCount && (x < 2 || x > maxShapeColumns) {
		return Shape{}, fmt.Errorf("%s: the last number must be from 2 to %.0e", text, maxShapeColumns)
	}
	if kind == "ridge" && columns < ridgeColumns {
		return Shape{}, fmt.Errorf("%s: ridge has at least %d columns", text, ridgeColumns)
	}
	return Shape{kind, int(rows), int(columns), x}, nil
}

// Flags returns svm-train flags that suit the shape.
func (s Shape) Flags() string {
	gamma := 1 / float64(s.Columns)
	switch s.Kind {
	case "sparse":
		return "-c 1 -g 0.5"
	case "unscaled":
		return "-c 1 -g " + fmt.Sprint(gamma*1e-5)
	case "wave":
		return "-s 3 -c 1 -p 0.1 -g " + fmt.Sprint(3*gamma)
	}
	return "-c 1 -g " + fmt.Sprint(gamma)
}

// Write writes so many rows as LIBSVM text. Different seeds give independent samples.
func (s Shape) Write(ctx context.Context, w io.Writer, rows int, seed uint64) error {
	random, generate := rand.New(rand.NewPCG(seed, 0)), generators()[s.Kind]
	out := bufio.NewWriterSize(w, 1<<16)
	var r row
	var line []byte
	for range rows {
		r.values = r.values[:0]
		generate(s, random, &r)
		line = AppendDecimal(line[:0], r.label)
		for k, value := range r.values {
			if r.columns != nil {
				k = r.columns[k]
			}
			line = strconv.AppendInt(append(line, ' '), int64(k+1), 10)
			line = AppendDecimal(append(line, ':'), value)
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Fill sets a row of values for each label. The shape must be a dense one. Different seeds give independent samples.
func (s Shape) Fill(values, labels []float32, seed uint64) {
	random, generate := rand.New(rand.NewPCG(seed, 0)), generators()[s.Kind]
	var r row
	for i := range labels {
		r.values = r.values[:0]
		generate(s, random, &r)
		labels[i] = float32(r.label)
		for k, value := range r.values {
			values[i*s.Columns+k] = float32(value)
		}
	}
}

// AppendDecimal appends a value, rounded to four decimals.
func AppendDecimal(text []byte, value float64) []byte {
	return strconv.AppendFloat(text, math.Round(value*1e4)/1e4, 'f', -1, 64)
}

// fixedStream is the same in every sample: it draws what belongs to the index-th class or prototype.
func fixedStream(index int) *rand.Rand { return rand.New(rand.NewPCG(uint64(index), 1)) }

func (s Shape) gauss(random *rand.Rand, r *row) {
	r.label = float64(2*random.IntN(2) - 1)
	centre := r.label * s.X / math.Sqrt(float64(s.Columns))
	for range s.Columns {
		r.values = append(r.values, centre+random.NormFloat64())
	}
}

func (s Shape) unscaled(random *rand.Rand, r *row) {
	s.gauss(random, r)
	for j := range r.values {
		r.values[j] = (r.values[j] + float64(j%7)) * math.Pow10(j%4)
	}
}

func (s Shape) shifted(random *rand.Rand, r *row) {
	r.label = float64(2*random.IntN(2) - 1)
	for column := range s.Columns {
		r.values = append(r.values, random.NormFloat64())
		if column%10 == 0 {
			r.values[column] += r.label * s.X / 2
		}
	}
}

func (s Shape) duplicates(random *rand.Rand, r *row) {
	Shape{Columns: s.Columns, X: 2}.gauss(fixedStream(random.IntN(int(s.X))), r)
	if random.IntN(20) == 0 {
		r.label = -r.label
	}
}

func (s Shape) classes(random *rand.Rand, r *row) {
	const radius = 4 // the typical length of a centre
	class := random.IntN(int(s.X))
	centre, spread := fixedStream(class), radius/math.Sqrt(float64(s.Columns))
	r.label = float64(class + 1)
	for range s.Columns {
		r.values = append(r.values, spread*centre.NormFloat64()+random.NormFloat64())
	}
}

// sparse draws words by Zipf's law. Each class leans to the even words or to the odd ones.
func (s Shape) sparse(random *rand.Rand, r *row) {
	class := random.IntN(2)
	r.label, r.columns = float64(2*class-1), r.columns[:0]
	for range int(s.X) {
		word := int(math.Pow(float64(s.Columns)+1, random.Float64())) - 1
		if random.IntN(4) == 0 {
			word = word&^1 | class
		}
		r.columns = append(r.columns, min(word, s.Columns-1))
	}
	slices.Sort(r.columns)
	r.columns = slices.Compact(r.columns)
	for range r.columns {
		r.values = append(r.values, 1/math.Sqrt(float64(len(r.columns))))
	}
}

func (s Shape) wave(random *rand.Rand, r *row) {
	sum := 0.0
	for range s.Columns {
		x := 2*random.Float64() - 1
		r.values, sum = append(r.values, x), sum+x
	}
	r.label = math.Sin(3*sum/math.Sqrt(float64(s.Columns))) + r.values[0]*r.values[0] + s.X*random.NormFloat64()
}

// ridgeColumns is the number of columns on which the label of ridge depends.
const ridgeColumns = 4

func (s Shape) ridge(random *rand.Rand, r *row) {
	for range s.Columns {
		r.values = append(r.values, random.NormFloat64())
	}
	x := r.values
	r.label = math.Copysign(1, math.Sin(2*x[0])+x[1]*x[2]+(x[3]*x[3]-1)/2+random.NormFloat64()/2)
}
