package option

// The fields of dataset.Options.
const (
	Format      Field = "Format"
	Encoding    Field = "Encoding"
	Header      Field = "Header"
	Decimal     Field = "Decimal"
	DateOrder   Field = "DateOrder"
	Label       Field = "Label"
	Ignore      Field = "Ignore"
	Features    Field = "Features"
	TextColumns Field = "Text"
	Categorical Field = "Categorical"
	Weight      Field = "Weight"
	ID          Field = "ID"
	Group       Field = "Group"
	Time        Field = "Time"
	LabelFile   Field = "LabelFile"
)
