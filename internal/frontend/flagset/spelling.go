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

// flagOf returns the name of an option's flag.
func flagOf(field option.Field) string {
	for p := range search.Parameters {
		if field == p.ValuesField() {
			return p.String() + "s"
		}
	}
	return cmp.Or(flagNames[field], strings.ToLower(string(field)))
}

// valueOf returns the value of a choice as text, and whether it is the name of a column.
func valueOf(choice option.Choice) (_ string, isName bool) {
	value := fmt.Sprint(choice.Value)
	if text, err := strconv.Unquote(value); err == nil && value[0] == '"' { // The library quotes a column's name as Go does.
		return text, true
	}
	return value, false
}

// AsFlags spells the library's options as the command's flags, ready to be pasted into a shell.
var AsFlags option.Speller = func(choice option.Choice) string {
	flag := "--" + flagOf(choice.Field)
	if choice.Value == nil {
		return flag
	}
	value, _ := valueOf(choice)
	isList := slices.Contains([]string{"--ignore", "--categorical", "--features", "--text", "--class-weight", "--id-column"}, flag)
	if isList && strings.ContainsAny(value, `,"`) { // Such a flag takes a line of CSV.
		value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return flag + " " + shellescape.Quote(value)
}
