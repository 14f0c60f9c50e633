//go:build unix

package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"gputrain/internal/frontend/flagset"
	"gputrain/option"
)

func TestASuggestedFlagReachesTheCommandAsItsText(t *testing.T) {
	for _, name := range []string{"price ($)", "it's `id`; $(id)", `height, in "`, "*"} {
		suggestion := flagset.AsFlags.Text(option.Textf("%v %v", option.Label.Is(strconv.Quote(name)), option.Ignore.Is(name)))
		words, err := exec.Command("sh", "-c", `printf '%s\n' `+suggestion).Output()
		require.NoError(t, err)
		var j flagset.Training
		command := &cobra.Command{}
		j.AddTo(command)
		require.NoError(t, command.ParseFlags(strings.Split(string(words), "\n")))
		require.Equal(t, name, j.Reading.Label)
		require.Equal(t, []string{name}, j.Reading.Ignore)
	}
}

func TestAColumnsNameStaysTextInAPlot(t *testing.T) {
	table := "</text><a>&\x1b$x$,target\n"
	for x := range 20 {
		table += fmt.Sprintf("%d.5,%d.25\n", x, x*x)
	}
	f := newFolder(t, map[string][]byte{"data.csv": []byte(table)})
	f.ours("train --label target --solver gd --degree 2 --plot curve.svg data.csv model")
	var picture struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(f.read("curve.svg")), &picture))
	require.Contains(t, picture.Texts, "</text><a>&\uFFFD$x$")
}

func TestAClosedPipeCostsNoModel(t *testing.T) {
	f := newFolder(t, map[string][]byte{"data": generate(1, 50, 2, false)})
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	for _, line := range []string{"train -q data a", "svm-train data b", "svm-scale -s c data"} {
		var complaints strings.Builder
		command := exec.Command("gputrain", strings.Fields(line)...)
		command.Dir, command.Stdout, command.Stderr = f.path, writer, &complaints
		require.EqualError(t, command.Run(), "exit status 141")
		require.Empty(t, complaints.String())
	}
	for _, name := range []string{"a", "b", "c"} {
		require.FileExists(t, filepath.Join(f.path, name))
	}
}
