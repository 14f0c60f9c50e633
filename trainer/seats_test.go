package trainer

import (
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/cpu"
)

func TestTablesStayWithinTheMemoryGiven(t *testing.T) {
	const rows = 100
	const oneTable = rows * rows * tableBytes
	for _, c := range []struct {
		memory int64
		fold   int
		want   bool
	}{{0, 1, true}, {oneTable, allFolds, true}, {oneTable - 1, allFolds, false}, {oneTable, 1, false}, {5 * oneTable, 1, true}} {
		v := must(newValidator(t.Context(), wideBlobs(rows, 2, 300), Options{Memory: c.memory}, ""))
		m := must(v.openSeat(t.Context(), seat{cpu.New(v.pool), c.fold}, tableReuse))
		require.Equal(t, c.want, m.space.Table, "%+v", c)
		require.NoError(t, m.close())
	}
}
