package formats_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/dataset/internal/datatest"
)

func TestWhatPandasDeclares(t *testing.T) {
	for _, path := range []string{"testdata/pandas.parquet", "testdata/fastparquet.parquet"} {
		d, err := formats.Read(t.Context(), path, dataset.Options{})
		require.NoError(t, err)
		require.Contains(t, d.Describe(), "ignored: parcel (a saved row index)")
		require.Equal(t, [][]any{
			{"02134", "NA", 29.85, "Bern", 1.5},
			{"94110", "EU", nil, nil, nil},
			{nil, "NA", 1889.5, "Chur", 3600.0},
		}, datatest.Table(d), path)
		classes, err := d.Labels.Classes()
		require.NoError(t, err)
		require.Equal(t, []string{"250.1", "250.10", "NA"}, classes.Names)

		// The model reads CSV by the same declarations.
		transform, err := dataset.Fit(t.Context(), d, dataset.ScaleNone, 0)
		require.NoError(t, err)
		text := "zip,region,fee,town,wait,code\nNA,NA,1,NA,2,NA\n02134,EU,1,Bern,2,250.10\n"
		d, err = formats.Read(t.Context(), datatest.Write(t, "new.csv", text), dataset.Options{Predicting: true, Like: transform.Schema()})
		require.NoError(t, err)
		require.Equal(t, [][]any{{nil, "NA", 1.0, nil, 2.0}, {"02134", "EU", 1.0, "Bern", 2.0}}, datatest.Table(d))
		require.Equal(t, []int32{2, 1}, classes.Index(d.Labels))
	}
}

func TestIDsAreCopiedExactly(t *testing.T) {
	for column, want := range map[string]string{
		"uuid":    "80000000-0000-0000-0000-00000000000a",
		"day":     "2024-03-01",
		"moment":  "1969-12-31 23:59:58.5+00:00",
		"account": "12345678901234567001",
	} {
		d, err := formats.Read(t.Context(), "testdata/arrow.parquet", dataset.Options{ID: []string{column}})
		require.NoError(t, err)
		require.Equal(t, []string{want}, d.IDs[0].Cells)
		require.Equal(t, []string{"NA"}, datatest.Labels(d))
	}
}

func TestDurationsAreSecondsUnlessTheModelHasNoUnit(t *testing.T) {
	for unit, want := range map[string]float64{"seconds": 1.5, "": 1500} {
		like := &dataset.Schema{Named: true, Columns: []dataset.Column{{Name: "wait", Role: dataset.Numeric, Unit: unit}}}
		d, err := formats.Read(t.Context(), "testdata/arrow.parquet", dataset.Options{Predicting: true, Like: like})
		require.NoError(t, err)
		require.Equal(t, [][]any{{want}}, datatest.Table(d))
	}
}

// The Parquet library prints past os.Stderr, so only another process can listen.
func TestReadingPrintsNothing(t *testing.T) {
	printed, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWhatPandasDeclares$").CombinedOutput()
	require.NoError(t, err)
	require.NotContains(t, string(printed), "parquet")
}
