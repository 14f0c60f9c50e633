package main

import (
	"cmp"
	"fmt"
	"strings"

	"gputrain/option"
)

// flagNames holds the flags whose name is not that of their field in lower case.
var flagNames = map[option.Field]string{
	option.ClassWeights: "class-weight",
	option.ID:           "id-column",
	option.L1Ratio:      "l1-ratio",
	option.LabelFile:    "labels",
	option.TimeLimit:    "time-limit",
	option.Tolerance:    "tol",
	option.Weight:       "weight-column",
	option.WorkingSet:   "working-set",
}

// asFlags spells the library's options as the command's flags.
var asFlags option.Speller = func(choice option.Choice) string {
	flag := "--" + cmp.Or(flagNames[choice.Field], strings.ToLower(string(choice.Field)))
	if choice.Value == nil {
		return flag
	}
	return fmt.Sprintf("%s %v", flag, choice.Value)
}
