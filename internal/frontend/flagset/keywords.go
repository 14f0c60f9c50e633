package flagset

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"gputrain/option"
)

// Keywords is flags as Python gives them: by keyword, with one value as text, or several for a list.
type Keywords map[string][]string

// keywordOf returns what Python calls a flag.
func keywordOf(flag string) string {
	if flag == "lambda" { // Python reserves the word.
		return "lambda_"
	}
	return strings.ReplaceAll(flag, "-", "_")
}

// Set gives the flags their values.
func (k Keywords) Set(flags *pflag.FlagSet) error {
	byKeyword := map[string]pflag.Value{}
	flags.VisitAll(func(flag *pflag.Flag) { byKeyword[keywordOf(flag.Name)] = flag.Value })
	for _, keyword := range slices.Sorted(maps.Keys(k)) {
		flag, found := byKeyword[keyword]
		if !found {
			return fmt.Errorf("there is no option %s", keyword)
		}
		if err := setValue(flag, k[keyword]); err != nil {
			return fmt.Errorf("%s cannot be %s: %w", keyword, strings.Join(k[keyword], ", "), err)
		}
	}
	return nil
}

func setValue(flag pflag.Value, values []string) error {
	if list, isList := flag.(pflag.SliceValue); isList {
		return list.Replace(values)
	}
	if len(values) != 1 && flag.Type() != valuesType {
		return errors.New("it takes one value")
	}
	err := flag.Set(strings.Join(values, ","))
	if _, unparsed := errors.AsType[*strconv.NumError](err); unparsed && flag.Type() == "bool" {
		return errors.New("it must be True or False")
	} else if unparsed {
		return errors.New("it must be a whole number from 0 up")
	}
	return err
}

// AsKeywords spells the library's options as the keywords of Python's train, cv and tune.
var AsKeywords option.Speller = func(choice option.Choice) string {
	if choice.Field == option.Balanced {
		return `class_weight="balanced"`
	}
	keyword := keywordOf(flagOf(choice.Field))
	if choice.Value == nil {
		return keyword
	}
	value, isName := valueOf(choice)
	isColumn := slices.Contains([]option.Field{option.Label, option.Categorical, option.Ignore, option.Features}, choice.Field)
	if _, err := strconv.ParseFloat(value, 64); err != nil || isName || isColumn {
		value = strconv.Quote(value)
	}
	return keyword + "=" + value
}
