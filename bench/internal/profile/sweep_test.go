package profile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheSweepTriesOnlySizesThatMatter(t *testing.T) {
	narrow := fmt.Sprint(work{problems: 1, rows: 1e6, threads: 16, denseColumns: 54, entryCost: 54, deviceBytes: 80e9}.settings())
	assert.Contains(t, narrow, "[WorkingSet=256 WorkingSet=512 Blocks=4 ")
	assert.NotRegexp(t, "Lane|Wide|Cache|WorkingSet=4096", narrow)

	wide := fmt.Sprint(work{problems: 45, rows: 6e4, threads: 8, denseColumns: 784, entryCost: 784, deviceBytes: 16e9}.settings())
	assert.Regexp(t, "Lanes=2 LaneRows=.* WideColumns=1536 WideWork=.* CacheCost=1024 CacheLines=", wide)
	assert.NotRegexp(t, "Lanes=32|WideColumns=96|CacheCost=64|KeptBytes", wide)
}
