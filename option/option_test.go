package option_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gputrain/option"
)

var shouting = option.Speller(func(c option.Choice) string { return strings.ToUpper(c.String()) })

func TestAnErrorIsSpelledThroughItsWrappers(t *testing.T) {
	invalid := option.Invalid(option.Nu, "%s is too large for class %q", option.Nu, "Nu")
	advice := option.Errorf("%v: try %s", io.EOF, option.Task.Is("regress"))
	err := fmt.Errorf("file Nu: %w", errors.Join(invalid, advice))

	require.EqualError(t, err, "file Nu: Nu is too large for class \"Nu\"\nEOF: try Task=regress")
	require.Equal(t, "file Nu: NU is too large for class \"Nu\"\nEOF: try TASK=REGRESS", shouting.Error(err))
	require.ErrorIs(t, err, io.EOF)
	var found *option.Error
	require.ErrorAs(t, err, &found)
	require.Equal(t, option.Nu, found.Field)
	require.NotErrorAs(t, advice, &found)
}

func TestATextIsSpelledInsideAnother(t *testing.T) {
	text := option.Textf("%d%% left out; %s", 5, option.Textf("see %s", option.Ignore))
	require.Equal(t, "5% left out; see Ignore", text.String())
	require.Equal(t, "5% left out; see IGNORE", shouting.Text(text))
}
