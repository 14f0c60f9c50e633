package console

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWithoutATerminalLinesGrowRare(t *testing.T) {
	var out strings.Builder
	d := &display{out: &out, title: "training", nextLine: leastLineWait}
	for spent := time.Duration(0); spent < time.Hour; spent += time.Second {
		d.set(spent.Hours())
		d.draw(spent)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	require.Equal(t, "training: 0% after 5 s, about 60 min left", lines[0])
	require.Equal(t, "training: 1% after 53 s, about 59 min left", lines[5])
	require.InDelta(t, 20, len(lines), 5)
}

func TestTheBarShowsTheTimesAndLeavesForANotice(t *testing.T) {
	var out strings.Builder
	d := &display{out: &out, title: "training", terminal: true}
	d.set(0.25)
	d.draw(20 * time.Second)
	require.Regexp(t, `25%.*training for 20 s, about 60 s left`, out.String())
	d.between(func() { out.WriteString("notice\n") })
	require.Regexp(t, `\r +\rnotice\n$`, out.String())
}
