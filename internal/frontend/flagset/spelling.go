package flagset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"gputrain/option"
	"gputrain/trainer/search"
)

// flagNames holds the flags whose name is not that of their field in lower case.
var flagNames = map[option.Field]string{
	option.Balanced:     "class-weight balanced",
	option.ClassWeights: "class-weight",
	option.DateOrder:    "date-order",
	option.Group:        "group-column",
	option.Time:         "time-column",
	option.ID:           "id-column",
	option.L1Ratio:      "l1-ratio",
	option.LabelFile:    "labels",
	option.TimeLimit:    "time-limit",
	option.Tolerance:    "tol",
	option.Weight:       "weight-column",
	option.WorkingSet:   "working-set",
}

// AsFlags spells the library's options as the command's flags, ready to be pasted into a shell.
var AsFlags option.Speller = func(choice option.Choice) string {
	flag := "--" + cmp.Or(flagNames[choice.Field], strings.ToLower(string(choice.Field)))
	for p := range search.Parameters {
		if choice.Field == p.ValuesField() {
			flag = "--" + p.String() + "s"
		}
	}
	if choice.Value == nil {
		return flag
	}
	value := fmt.Sprint(choice.Value)
	if text, err := strconv.Unquote(value); err == nil && value[0] == '"' { // The library quotes a column's name as Go does.
		value = text
	}
	isList := slices.Contains([]string{"--ignore", "--categorical", "--features", "--text", "--class-weight", "--id-column"}, flag)
	if isList && strings.ContainsAny(value, `,"`) { // Such a flag takes a line of CSV.
		value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return flag + " " + shellescape.Quote(value)
}
