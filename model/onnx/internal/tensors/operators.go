package tensors

// Add returns a + b. Like the other arithmetic, it broadcasts as NumPy does.
func (g *Graph) Add(a, b Value) Value { return g.Op("Add", a, b) }

// Sub returns a − b.
func (g *Graph) Sub(a, b Value) Value { return g.Op("Sub", a, b) }

// Mul returns a·b, element by element.
func (g *Graph) Mul(a, b Value) Value { return g.Op("Mul", a, b) }

// Div returns a/b.
func (g *Graph) Div(a, b Value) Value { return g.Op("Div", a, b) }

// Where returns then where the condition holds, and otherwise elsewhere.
func (g *Graph) Where(condition, then, otherwise Value) Value {
	return g.Op("Where", condition, then, otherwise)
}

// Clip holds x within two bounds.
func (g *Graph) Clip(x Value, low, high float64) Value {
	return g.Op("Clip", x, g.Number(low), g.Number(high))
}

// Cast converts the elements.
func (g *Graph) Cast(x Value, to Type) Value { return g.apply("Cast", []Value{x}, Int("to", int(to))) }

// Indicator returns a comparison, such as "Equal", as a float64 1 or 0.
func (g *Graph) Indicator(comparison string, a, b Value) Value {
	return g.Cast(g.Op(comparison, a, b), Double)
}

// Products returns a·bᵀ. It is a Gemm, since onnxruntime folds a factor beside a MatMul into a float32.
func (g *Graph) Products(a, b Value) Value { return g.apply("Gemm", []Value{a, b}, Int("transB", 1)) }

// Sum adds along an axis, which it leaves with the size 1.
func (g *Graph) Sum(x Value, axis int) Value { return g.Op("ReduceSum", x, g.Integers(axis)) }

// Highest returns the highest element along an axis, which it leaves with the size 1.
func (g *Graph) Highest(x Value, axis int) Value {
	return g.apply("ReduceMax", []Value{x}, Ints("axes", axis))
}

// PlaceOfHighest returns, for each row, the place of the first of its highest elements.
func (g *Graph) PlaceOfHighest(x Value) Value {
	return g.apply("ArgMax", []Value{x}, Int("axis", 1), Int("keepdims", 0))
}

// Falling sorts each row, which has so many elements, from its highest to its lowest.
func (g *Graph) Falling(x Value, width int) Value {
	return g.applyForMany("TopK", 2, []Value{x, g.Integers(width)})[0]
}

// Gather takes the given places along an axis.
func (g *Graph) Gather(x, places Value, axis int) Value {
	return g.apply("Gather", []Value{x, places}, Int("axis", axis))
}

// Concat joins tensors along an axis.
func (g *Graph) Concat(axis int, parts ...Value) Value {
	if len(parts) == 1 {
		return parts[0]
	}
	return g.apply("Concat", parts, Int("axis", axis))
}

// SplitColumns cuts a matrix into parts of the given widths.
func (g *Graph) SplitColumns(x Value, widths []int) []Value {
	return g.applyForMany("Split", len(widths), []Value{x, g.Integers(widths...)}, Int("axis", 1))
}

// Transpose exchanges the last two axes of a tensor that has so many.
func (g *Graph) Transpose(x Value, axes int) Value {
	order := make([]int, axes)
	for axis := range order {
		order[axis] = axis
	}
	order[axes-2], order[axes-1] = axes-1, axes-2
	return g.apply("Transpose", []Value{x}, Ints("perm", order...))
}

// Reshape gives x a shape, of which one size may be Rows.
func (g *Graph) Reshape(x Value, shape ...int) Value { return g.Op("Reshape", x, g.Integers(shape...)) }

// Squeeze removes an axis of the size 1.
func (g *Graph) Squeeze(x Value, axis int) Value { return g.Op("Squeeze", x, g.Integers(axis)) }

// Unsqueeze inserts an axis of the size 1.
func (g *Graph) Unsqueeze(x Value, axis int) Value { return g.Op("Unsqueeze", x, g.Integers(axis)) }

// Lookup replaces each string by the code of its key, or by −1.
func (g *Graph) Lookup(x Value, keys []string, codes []int) Value {
	g.usesML = true
	output := g.NewName()
	attributes := []Attribute{stringsAttribute("keys_strings", keys), Ints("values_int64s", codes...), Int("default_int64", -1)}
	g.nodes = append(g.nodes, node(domainML, "LabelEncoder", attributes, []Value{x}, []Value{output}))
	return output
}
