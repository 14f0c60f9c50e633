package backendtest

import (
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"gputrain/backend"
)

// mirror is what a slot should hold.
type mirror struct {
	backend.Load
	slack []float64 // the error allowed in each row's gradient
}

// lane drives two slots together through rounds of every call. Between rounds they shrink, grow, and
// at last swap their arithmetic, which a stale cache would not survive.
func (c *checker) lane(arithmetics []backend.Arithmetic) {
	n := c.rows.Rows()
	plan := c.gram.Plan(1, n)
	plan.Slots = max(plan.Slots, len(arithmetics))
	lane, err := c.gram.NewLane(plan)
	require.NoError(c, err)
	defer func() { require.NoError(c, lane.Close()) }()

	order := c.some(n, n)
	for stage, rows := range [][]int32{order[:n*9/10], order[n/5 : n*4/5], order[n/10:], order[n/10:], order[:min(n, 40)], order[:1]} {
		mirrors, loads := make([]*mirror, len(arithmetics)), make([]*backend.Load, len(arithmetics))
		for slot := range mirrors {
			load := backend.Load{Slot: slot, Arithmetic: arithmetics[(slot+stage/3)%2], Rows: rows, Gradient: c.normals(len(rows))}
			load.Shifts = c.shifts(2+2*slot, len(rows))
			mirrors[slot] = &mirror{load, make([]float64, len(rows))}
			loads[slot] = &load
		}
		require.NoError(c, lane.Load(c.Context(), loads))
		for _, size := range []int{min(plan.WorkingSet, 150), 37} {
			c.selection(lane, mirrors, size)
			c.block(lane, mirrors, size)
			c.update(lane, mirrors, size*2/3)
		}
		c.update(lane, mirrors[1:], 0)
		c.selection(lane, mirrors[1:], 1)
	}
	c.sums(lane, arithmetics)
}

func (c *checker) shifts(queues, n int) [][]float32 {
	all := make([][]float32, queues)
	for queue := range all {
		for range n {
			all[queue] = append(all[queue], []float32{0, 0.25, float32(math.Inf(-1))}[c.random.IntN(3)])
		}
	}
	return all
}

// read checks the gradients, and then takes the device's own as the truth.
func (c *checker) read(lane backend.Lane, mirrors []*mirror) {
	reads := make([]*backend.Read, len(mirrors))
	for k, m := range mirrors {
		reads[k] = &backend.Read{Slot: m.Slot, Gradient: make([]float64, len(m.Rows))}
	}
	require.NoError(c, lane.Read(c.Context(), reads))
	for k, m := range mirrors {
		for i, got := range reads[k].Gradient {
			c.near(m.Gradient[i], got, m.slack[i], "the gradient")
		}
		m.Gradient = reads[k].Gradient
		clear(m.slack)
	}
}

func (c *checker) selection(lane backend.Lane, mirrors []*mirror, count int) {
	requests := make([]*backend.Selection, len(mirrors))
	for k, m := range mirrors {
		requests[k] = &backend.Selection{Slot: m.Slot, Count: count, Centre: 0.5}
	}
	require.NoError(c, lane.Select(c.Context(), requests))
	for k, m := range mirrors {
		for queue, shifts := range m.Shifts {
			priority := func(i int) float64 { return backend.QueueSign(queue)*m.Gradient[i] + float64(shifts[i]) }
			var want, got []float64
			for i := range shifts {
				if !math.IsInf(priority(i), -1) {
					want = append(want, priority(i))
				}
			}
			seen := map[int32]bool{}
			for _, candidate := range requests[k].Top[queue] {
				require.Equal(c, m.Gradient[candidate.Position], candidate.Gradient)
				require.False(c, seen[candidate.Position], "a row was selected twice")
				seen[candidate.Position] = true
				got = append(got, priority(int(candidate.Position)))
			}
			slices.Sort(want)
			slices.Sort(got)
			require.Len(c, got, min(count, len(want)))
			for i, best := range want[len(want)-len(got):] {
				c.near(best, got[i], 3e-7*(1+math.Abs(best)), "a selected priority")
			}
		}
	}
}

func (c *checker) block(lane backend.Lane, mirrors []*mirror, size int) {
	requests := make([]*backend.Block, len(mirrors))
	for k, m := range mirrors {
		requests[k] = &backend.Block{Slot: m.Slot, Positions: c.some(size-k, len(m.Rows))}
	}
	require.NoError(c, lane.Block(c.Context(), requests))
	for k, m := range mirrors {
		b := requests[k]
		require.Zero(c, b.Stride%backend.BlockAlignment)
		require.GreaterOrEqual(c, len(b.Singles)+len(b.Doubles), len(b.Positions)*b.Stride)
		for i, position := range b.Positions {
			require.Equal(c, m.Gradient[position], b.Gradient[i])
			for j, other := range b.Positions {
				want, slack := c.sum(m.Arithmetic, c.rows, m.Rows[position], m.Rows[other:other+1], []float64{1})
				if m.Arithmetic.Precision == backend.Double {
					c.near(want, b.Doubles[i*b.Stride+j], slack, "a float64 block")
				} else {
					c.near(want, float64(b.Singles[i*b.Stride+j]), slack, "a float32 block")
				}
			}
		}
	}
}

func (c *checker) update(lane backend.Lane, mirrors []*mirror, size int) {
	requests := make([]*backend.Update, len(mirrors))
	for k, m := range mirrors {
		positions := c.some(size, len(m.Rows))
		u := &backend.Update{Slot: m.Slot, Positions: positions, Steps: c.normals(len(positions)), Shifts: c.shifts(len(m.Shifts), len(positions))}
		requests[k] = u
		sources := make([]int32, len(positions))
		for j, position := range positions {
			sources[j] = m.Rows[position]
		}
		for i, row := range m.Rows {
			sum, slack := c.sum(m.Arithmetic, c.rows, row, sources, u.Steps)
			m.Gradient[i], m.slack[i] = m.Gradient[i]-sum, slack+1e-15*math.Abs(m.Gradient[i])
		}
	}
	require.NoError(c, lane.Update(c.Context(), requests))
	for k, m := range mirrors {
		for queue, shifts := range requests[k].Shifts {
			for j, position := range requests[k].Positions {
				m.Shifts[queue][position] = shifts[j]
			}
		}
	}
	c.read(lane, mirrors)
}

func (c *checker) sums(lane backend.Lane, arithmetics []backend.Arithmetic) {
	n := c.rows.Rows()
	var requests []*backend.Sum
	for _, a := range arithmetics {
		for _, size := range [][2]int{{n, 17}, {31, n}, {0, 5}, {5, 0}} {
			targets, sources := c.some(size[0], n), c.some(size[1], n)
			requests = append(requests, &backend.Sum{
				Arithmetic: a, Targets: targets, Sources: sources, Weights: c.normals(len(sources)), Out: c.normals(len(targets)),
			})
		}
	}
	require.NoError(c, lane.Sum(c.Context(), requests))
	for _, r := range requests {
		for i, target := range r.Targets {
			want, slack := c.sum(r.Arithmetic, c.rows, target, r.Sources, r.Weights)
			c.near(want, r.Out[i], slack, "Sum")
		}
	}
}
