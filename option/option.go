// Package option lets an error or a notice mention an option without knowing what the user calls it.
//
// The library calls an option by its field, such as Nu. Each front end has a Speller that writes the
// same option in its own way: --nu on the command line, or -n for svm-train.
package option

import (
	"fmt"
	"slices"
	"strings"
)

// Field names an option, by its field in trainer.Options or dataset.Options.
type Field string

// Choice is an option with a value, as in the advice to use Task "one-class".
type Choice struct {
	Field Field
	Value any // nil where the option alone is meant
}

// Is returns the choice of a value for the option.
func (f Field) Is(value any) Choice { return Choice{f, value} }

// String is the library's own spelling.
func (c Choice) String() string {
	if c.Value == nil {
		return string(c.Field)
	}
	return fmt.Sprintf("%s=%v", c.Field, c.Value)
}

// Speller writes an option as a front end's users would. The nil Speller is the library's own.
type Speller func(Choice) string

// Text is a line for the user. It is formatted late, when the front end is known.
type Text struct {
	format    string
	arguments []any
}

// Textf is fmt.Sprintf for a line whose arguments may be a Field, a Choice, a Text or an error.
func Textf(format string, arguments ...any) Text { return Text{format, arguments} }

// String returns the line in the library's spelling.
func (t Text) String() string { return Speller(nil).Text(t) }

// Text returns a line in this spelling.
func (spell Speller) Text(t Text) string {
	if spell == nil {
		spell = Choice.String
	}
	arguments := slices.Clone(t.arguments)
	for i, argument := range arguments {
		switch argument := argument.(type) {
		case Field:
			arguments[i] = spell(Choice{Field: argument})
		case Choice:
			arguments[i] = spell(argument)
		case Text:
			arguments[i] = spell.Text(argument)
		case error:
			arguments[i] = spell.Error(argument)
		}
	}
	return fmt.Sprintf(t.format, arguments...)
}

// Error returns an error's message in this spelling, however the error has been wrapped or joined.
func (spell Speller) Error(err error) string {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // This walks the chain itself.
	case *Error:
		return spell.Text(err.text)
	case advice:
		return spell.Text(*err.text)
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	}
	message := err.Error()
	for _, cause := range causes {
		if cause != nil {
			message = strings.Replace(message, cause.Error(), spell.Error(cause), 1)
		}
	}
	return message
}

// Error reports an option that is out of range, or that does not suit the others or the data.
type Error struct {
	Field Field // the option at fault
	text  Text
}

// Invalid returns an *Error about a field. The arguments are those of Textf.
func Invalid(field Field, format string, arguments ...any) error {
	return &Error{field, Textf(format, arguments...)}
}

func (e *Error) Error() string { return e.text.String() }

// Errorf returns an error that is no option's fault, but mentions options, as a way out for example.
// The arguments are those of Textf. It wraps those that are errors, which are formatted with %v.
func Errorf(format string, arguments ...any) error {
	return advice{new(Textf(format, arguments...))}
}

type advice struct{ text *Text }

func (a advice) Error() string { return a.text.String() }

func (a advice) Unwrap() (causes []error) {
	for _, argument := range a.text.arguments {
		if cause, isError := argument.(error); isError {
			causes = append(causes, cause)
		}
	}
	return causes
}
