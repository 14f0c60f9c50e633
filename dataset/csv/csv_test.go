package csv_test

import (
	"context"
	stdcsv "encoding/csv"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gputrain/dataset"
	"gputrain/dataset/csv"
	"gputrain/dataset/internal/datatest"
	"gputrain/internal/proptest"
)

func read(t testing.TB, text string, options dataset.Options) (*dataset.Dataset, error) {
	return csv.Read(t.Context(), strings.NewReader(text), "f", options)
}

func mustRead(t testing.TB, text string, options dataset.Options) *dataset.Dataset {
	t.Helper()
	d, err := read(t, text, options)
	require.NoError(t, err)
	require.NoError(t, d.Validate())
	return d
}

const (
	header = "size,town,depth,kind\n"
	body   = "1234.5,Zürich,-2,a\n0.25,Bern,7,b\n3,Zürich,NA,a\n4,Bern,1,b\n"
)

func replace(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func TestSpellingsOfOneTable(t *testing.T) {
	clean := header + body
	semicolons := replace(clean, ",", ";")
	for name, text := range map[string]string{
		"plain":                 clean,
		"CRLF":                  replace(clean, "\n", "\r\n"),
		"CR":                    replace(clean, "\n", "\r"),
		"no last line end":      strings.TrimSpace(clean),
		"byte-order mark":       "\ufeff" + clean,
		"semicolons":            semicolons,
		"decimal commas":        replace(semicolons, ".", ","),
		"thousands points":      replace(semicolons, "1234.5", "1.234,5", ".", ","),
		"thousands spaces":      replace(semicolons, "1234.5", "1\u00a0234,5", ".", ","),
		"thousands commas":      replace(clean, "1234.5", `"1,234.5"`),
		"quoted decimal commas": replace(clean, "1234.5", `"1234,5"`, "0.25", `"0,25"`),
		"tabs":                  replace(clean, ",", "\t", "NA", ""),
		"bars":                  replace(clean, ",", "|"),
		"spaces":                replace(clean, ",", "   ", "\n", " \n "),
		"spaces and tabs":       replace(clean, ",", " \t", "7,", "7 ", "NA,", "NA\t\t"),
		"spaces round fields":   replace(clean, ",", " , "),
		"all quoted":            strings.TrimSuffix(`"`+replace(clean, ",", `", "`, "\n", "\"\n\""), `"`),
		"other missing marks":   replace(clean, "NA", "?"),
		"exponents and signs":   replace(clean, "0.25", "2.5E-01", "-2", "−2", "7", "+7.0"),
		"currency":              replace(clean, "1234.5", `"$1,234.50"`, "0.25", "$0.25", "\n3", "\n$3", "\n4", "\n$ 4"),
		"euros behind":          replace(semicolons, "1234.5", "1.234,50 €", "0.25", "0,25 €", "\n3", "\n3 €", "\n4", "\n4€"),
		"per cent":              replace(clean, "1234.5", "123450%", "0.25", "25%", "\n3", "\n300 %", "\n4", "\n400.0%"),
		"separate accents":      strings.Replace(clean, "ü", "u\u0308", 1),
		"blank rows":            "\n" + header + " \n" + strings.Replace(body, "\n", "\n,,,\n\n", 1) + ",,,\n",
		"separator at the end":  replace(clean, "\n", ",\n"),
		"the same, data alone":  header + replace(body, "\n", ",\n"),
		"title":                 "Lakes of 2024, by town\n\n" + clean,
		"padded title":          "Lakes,,,\nExported,2024,,\n,,,\n" + clean,
		"hint for Excel":        "sep=;\n" + semicolons,
		"group names":           "Lake,,Survey,\n" + clean,
		"units":                 header + "km²,,m,\n" + body,
		"one unit":              header + "km²,,,\n" + body,
		"dashes for units":      header + "-,,-,-\n" + body,
		"two files joined":      strings.Replace(clean, "\n3", "\n\ufeff"+header+"3", 1),
		"totals":                clean + "Total,,6,\n",
		"NumPy comment":         "# " + clean,
		"NumPy comment, spaces": "# " + replace(clean, ",", " "),
		"R row names":           "size town depth kind\n" + "r1 " + replace(strings.TrimSpace(body), ",", " ", "\n0", "\nr2 0", "\n3", "\nr3 3", "\n4", "\nr4 4"),
	} {
		t.Run(name, func(t *testing.T) {
			d := mustRead(t, text, dataset.Options{})
			require.Equal(t, []string{"size", "town", "depth"}, dataset.Names(d.Schema.Features()))
			require.Equal(t, [][]any{{1234.5, "Zürich", -2.0}, {0.25, "Bern", 7.0}, {3.0, "Zürich", nil}, {4.0, "Bern", 1.0}}, datatest.Table(d))
			require.Equal(t, []string{"a", "b", "a", "b"}, datatest.Labels(d))
		})
	}
}

func TestHeaderOrNone(t *testing.T) {
	for text, named := range map[string]bool{
		body:                             false,
		"A title\n" + body:               false,
		"1,2,3\n4,5,6\n7,8,10\n":         false,
		"0,1,2\n0,1,1\n1,1,2\n":          false,
		"?,x,1\n2,x,0\n3,y,1\n":          false,
		"a,x,no\nb,x,yes\na,y,no\n":      false,
		"p,q,r\na,x,no\nb,x,yes\na,y,no": true,
		"0,1,2\n.5,.5,1\n.2,.1,0\n":      true,
		"0,1,target\n5,5,1\n2,1,0\n":     true,
		"x,y\n1,2\n":                     true,
		"class,400,410,420,430,440\n1,5,4,3,2,1\n0,1,1,1,1,1\n": true,
	} {
		d := mustRead(t, text, dataset.Options{})
		require.Equal(t, named, d.Schema.Named, text)
		if rows := strings.Count(strings.TrimSpace(strings.TrimPrefix(text, "A title")), "\n"); named {
			require.Equal(t, rows, d.Rows(), text)
		} else {
			require.Equal(t, rows+1, d.Rows(), text)
		}
	}
	require.Equal(t, 2, mustRead(t, "2019,2020\n4,5\n6,7\n", dataset.Options{Header: "yes"}).Rows())
	require.Equal(t, 3, mustRead(t, "p,q\na,x\nb,y\n", dataset.Options{Header: "no"}).Rows())
}

// generators make the cell of row i for a kind of column.
var generators = map[string]func(i int) string{
	"real":    func(i int) string { return fmt.Sprintf("%.2f", float64(i*37%101)+0.25) },
	"count":   func(i int) string { return strconv.Itoa(i) },
	"year":    func(i int) string { return strconv.Itoa(1970 + i) },
	"key":     func(i int) string { return strconv.Itoa(800000 + i*7919%1009) },
	"binary":  func(i int) string { return strconv.Itoa(i % 2) },
	"grade":   func(i int) string { return strconv.Itoa(3 + i%5) },
	"word":    func(i int) string { return []string{"M", "B", "X"}[i%3] },
	"truth":   func(i int) string { return []string{"TRUE", "False"}[i%2] },
	"doors":   func(i int) string { return []string{"2", "4", "5more"}[i%3] },
	"term":    func(i int) string { return []string{"36 months", "60 months"}[i%2] },
	"text":    func(i int) string { return fmt.Sprintf("person no. %d", i) },
	"date":    func(i int) string { return fmt.Sprintf("2024-01-%02d", 1+i%3) },
	"dollars": func(i int) string { return fmt.Sprintf("$%d.50", i) },
	"grams":   func(i int) string { return fmt.Sprintf("%d.5 g", i) },
	"remark":  func(i int) string { return []string{"", "", "", "call", "paid"}[i%5] },
	"gaps":    func(i int) string { return strings.Repeat("SCQ"[i%3:][:1], min(i%30, 1)) },
	"blank":   func(int) string { return "" },
}

// build returns 60 rows, below a header unless that is empty.
func build(names, kinds string) string {
	text := names + "\n"
	for i := range 60 {
		var cells []string
		for kind := range strings.SplitSeq(kinds, ",") {
			cells = append(cells, generators[kind](i))
		}
		text += strings.Join(cells, ",") + "\n"
	}
	return strings.TrimPrefix(text, "\n")
}

// roles returns the first letter of each column's role.
func roles(d *dataset.Dataset) (letters string) {
	for _, column := range d.Schema.Columns {
		letters += string(column.Role[0])
	}
	return letters
}

func TestRolesOfColumns(t *testing.T) {
	for _, c := range []struct{ names, kinds, want string }{
		{"", "year,word,real,word", "ncnl"},
		{"id,diagnosis,radius,area", "key,word,real,real", "ilnn"},
		{`"",Age,Pain,AHD`, "count,real,word,word", "incl"},
		{",Unnamed: 0,Unnamed: 0.1,radius,target", "count,count,grade,real,binary", "iiinl"},
		{"acidity,alcohol,quality", "real,real,grade", "nnl"},
		{"year,income", "year,real", "nl"},
		{"", "grade,real", "nl"},
		{"income,year", "real,year", "nl"},
		{"day,temp,sales", "count,real,real", "nnl"},
		{"week_no,temp,sales", "count,real,real", "nnl"},
		{"Serial No.,temp,sales", "count,real,real", "inl"},
		{"", "count,real,real", "inl"},
		{"a,bought,Unnamed: 2", "real,word,blank", "nli"},
		{"sex,age,port", "binary,real,gaps", "nnl"},
		{"area,price,bought", "real,real,binary", "nnl"},
		{"level,salary", "count,real", "nl"},
		{"n,x,result", "count,real,word", "inl"},
		{"PassengerId,Label,store_id,name,fare", "key,binary,grade,text,real", "ilnin"},
		{"class,cap,habitat", "word,word,word", "lcc"},
		{"x,y,colour", "real,real,word", "nnl"},
		{"x,y,z,price", "real,real,real,real", "nnnl"},
		{"sex,age,bought", "word,real,binary", "cnl"},
		{"a,b,c,d,e,f,g", "truth,doors,term,date,blank,word,text", "nccdi" + "li"},
	} {
		require.Equal(t, c.want, roles(mustRead(t, build(c.names, c.kinds), dataset.Options{})), c)
	}
}

func TestAnUnclearLabelIsRefused(t *testing.T) {
	for _, c := range []struct{ names, kinds, want string }{
		{"", "grade,real,year", "Label=1 (column 1, 5 distinct values) or Label=3 (column 3, a quantity)"},
		{"", "key,word,real,real", "Label=2 "},
		{"", "word,grade,grade", "Label=1 "},
		{"a,class,happy", "real,word,word", `Label="class" (column 2, 3 distinct values) or Label="happy"`},
		{"a,bought,notes", "real,word,remark", `Label="bought" (column 2, 3 distinct values) or Label="notes" (column 3, mostly empty)`},
		{"income,tax,year", "real,real,year", `Label="income"`},
		{"area,rooms,worth", "real,grade,blank", `Label="worth" (column 3, mostly empty)`},
		{"price,rooms,lot", "real,grade,real", `Label="price" (column 1, a quantity) or Label="lot"`},
		{"price,area,furnished", "real,real,word", `Label="price"`},
		{"carat,price,depth", "real,real,real", `Label="price"`},
		{"TicketId,Returned,Age,Port", "count,binary,real,gaps", `Label="Returned" (column 2, 2 distinct values) or Label="Port"`},
		{"label,a,target", "binary,real,binary", `Label="label"`},
	} {
		_, err := read(t, build(c.names, c.kinds), dataset.Options{})
		require.ErrorContains(t, err, c.want)
	}
}

func TestPricesAreATarget(t *testing.T) {
	targets, err := mustRead(t, build("area,price", "real,dollars"), dataset.Options{}).Labels.Targets()
	require.NoError(t, err)
	require.Equal(t, []float64{0.5, 1.5}, targets[:2])
}

func TestALongTableWithASerialNumberAndPadding(t *testing.T) {
	var text strings.Builder
	text.WriteString("customer_no,x,bought,,,\n")
	for i := range 6000 {
		fmt.Fprintf(&text, "%d,%s,%s,,,\n", 1000+i, generators["real"](i), generators["word"](i))
	}
	require.Equal(t, "inliii", roles(mustRead(t, text.String(), dataset.Options{})))
}

func TestJoinedTablesOfWords(t *testing.T) {
	d := mustRead(t, strings.Repeat(build("term,kind", "term,word"), 2), dataset.Options{})
	require.Equal(t, 120, d.Rows())
	require.Equal(t, []string{"f: line 62 repeats the header, and is skipped"}, d.Notices)
}

func TestLabelsWithAUnitAreNoClasses(t *testing.T) {
	_, _, err := mustRead(t, build("a,weight", "real,grams"), dataset.Options{}).Labels.Task()
	require.ErrorContains(t, err, `60 different words in 60 rows, such as "0.5 g"`)
}

func TestRowsForAModelOfOneFeature(t *testing.T) {
	options := dataset.Options{Predicting: true, Like: mustRead(t, build("x,y", "real,real"), dataset.Options{}).Schema}
	d := mustRead(t, "x\r\n1,5\r\n\"\"\r\n2,25\r\n", options)
	require.Equal(t, [][]any{{1.5}, {nil}, {2.25}}, datatest.Table(d))
	require.Equal(t, [][]any{{nil}, {1.0}, {nil}, {2.0}}, datatest.Table(mustRead(t, "x\n\n1\n\n2\n\n", options)))
}

func TestOptionsNameColumns(t *testing.T) {
	text := build("Kind,zip,w,note,id,x", "word,grade,real,dollars,key,real")
	d := mustRead(t, text, dataset.Options{Label: "kind", Categorical: []string{"2"}, Weight: "w", Ignore: []string{"note"}, ID: []string{"id"}})
	require.Equal(t, "lcwiin", roles(d))
	require.Equal(t, []float64{0.25, 37.25}, d.Weights[:2])
	require.Equal(t, "800000", d.IDs[0].Cells[0])
	require.Equal(t, []string{"60 rows, 2 features (CSV)", "label: Kind", "weight: w", "ignored: note, id (an id)"}, d.Describe())

	require.Equal(t, "nn", roles(mustRead(t, build("a,b", "real,binary"), dataset.Options{Unlabelled: true})))
	for want, options := range map[string]dataset.Options{
		`Label "7": there is no such column`: {Label: "7"},
		"has been given another use":         {Label: "1", Ignore: []string{"Kind"}},
		`the weight "M" is not a number`:     {Weight: "1", Label: "x"},
		"no column is left as a feature":     {Label: "1", Ignore: []string{"2", "3", "4", "6"}},
	} {
		_, err := read(t, text, options)
		require.ErrorContains(t, err, want)
	}
}

func TestRefusals(t *testing.T) {
	rows := build("a,b,label", "real,real,binary")
	for text, want := range map[string]string{
		"":                                      "f: there are no rows of data",
		header:                                  "f: there are no rows of data",
		header + "1,Bern,a\n" + body:            "f, line 2: the table has 4 columns, but this row has 3",
		"1,Bern,a\n" + body:                     "f, line 1: the table has 4 columns, but this row has 3",
		"1.5,2.5\n" + rows[10:]:                 "f, line 1: the table has 3 columns, but this row has 2",
		rows + "1,2,0,4\n":                      "line 62: the table has 3 columns, but this row has 4",
		rows + "1,2,0,\"\n":                     "line 62, column 4: a quote",
		rows + "1,inf,0\n":                      `line 62, column 2: in "b", "inf" is not a finite number`,
		rows + "#DIV/0!,2,0\n":                  `line 62, column 1: in "a", "#DIV/0!" is not a number; correct it`,
		"a,b,label\nabout 3,2,0\n" + rows[10:]:  `line 2, column 1: in "a", "about 3" is not a number`,
		rows + "1,2,O\n":                        `line 62, column 3: in "label", the label "O" is not a number`,
		rows + "1,\"2,0\n1,2,0\n":               "line 62, column 2: in \"b\", a quote is out of place or not closed",
		header + "1,B\"ern,1,a\n" + body:        "line 2, column 2: a quote",
		build("a,b", "grams,word"):              `line 2, column 1: in "a", "0.5 g" is not a number`,
		build("a,b", "dollars,word") + "€3,M\n": `line 62, column 1: in "a", "€3" is not a number`,
		"a;b\n1,234;x\n2,345;y\n":               `the decimal mark of "1,234" is in doubt`,
		replace(header+body, "ü", "\xfc"):       "line 2, column 2: in \"town\", \"Z\\xfcrich\" is not UTF-8 text",
		"a,label\n1,\n2,\n":                     "no row has a label",
		"a,label\n1,\"two\nlines\"\n2,x\n3,x\n": "has a line break",
	} {
		_, err := read(t, text, dataset.Options{})
		require.ErrorContains(t, err, want, text)
	}
	require.Equal(t, [][]any{{1.234}, {2.345}}, datatest.Table(mustRead(t, "a;b\n1,234;x\n2,345;y\n", dataset.Options{Decimal: "comma"})))
	require.Equal(t, [][]any{{1234.0}, {2345.0}}, datatest.Table(mustRead(t, "a;b\n1,234;x\n2,345;y\n", dataset.Options{Decimal: "point"})))
}

func TestRowsWithoutALabel(t *testing.T) {
	text := "a,w,label\n1,1,x\n,2,\n3,3,y\n"
	d := mustRead(t, text, dataset.Options{Weight: "w"})
	require.Equal(t, [][]any{{1.0}, {3.0}}, datatest.Table(d))
	require.Equal(t, []float64{1, 3}, d.Weights)
	require.Equal(t, []string{"f: rows without a label are left out: 1, the first at line 3"}, d.Notices)

	d = mustRead(t, text, dataset.Options{Predicting: true, Like: d.Schema})
	require.Equal(t, [][]any{{1.0}, {nil}, {3.0}}, datatest.Table(d))
	require.Nil(t, d.Labels)
	require.Len(t, d.Notices, 1)
}

func TestRowsForAModel(t *testing.T) {
	transform, err := dataset.Fit(t.Context(), mustRead(t, "id,size,doors,kind\n7,1,2,a\n8,3,5more,b\n", dataset.Options{}), dataset.ScaleNone, 0)
	require.NoError(t, err)
	options := dataset.Options{Predicting: true, Like: transform.Schema()}
	for text, labels := range map[string][]string{
		"id,size,doors,kind\n1,9,2,b\n": {"b"},
		"Kind,x,DOORS,size\nb,?,2.0,9":  {"b"},
		"doors;size\n2;9\n":             nil,
		"size,doors,kind\n9,2,\n":       nil,
		"1,9,2,b\n":                     {"b"},
		"1,9,2\n":                       nil,
		"9,2\n":                         nil,
	} {
		d := mustRead(t, text, options)
		x, unseen, err := transform.Apply(t.Context(), d, 0)
		require.NoError(t, err, text)
		require.Empty(t, unseen)
		require.Equal(t, [][]float64{{9, 1, 0}}, datatest.Cells(x), text)
		require.Equal(t, labels, datatest.Labels(d), text)
	}
	for text, want := range map[string]string{
		"size,kind\n9,b\n":        `the model needs the column "doors"`,
		"length,doors\n9,5more\n": `the model needs the column "size"`,
		"size,doors\nbig,2\n":     `"big" is not a number`,
		"1,2,3,4,5\n":             "the table has 5 columns",
		"size,doors\n":            "no rows of data",
	} {
		_, err := read(t, text, options)
		require.ErrorContains(t, err, want, text)
	}
}

// generate returns a file that encoding/csv wrote, and its content.
func generate(t testing.TB, random *rand.Rand, rows int, separator rune, words []string) (string, [][]any, []string) {
	records, table, labels := [][]string{{"a", "b", "c", "d", "label"}}, make([][]any, rows), make([]string, rows)
	for i := range rows {
		a, b, c, d := random.NormFloat64(), float64(random.IntN(1000)), words[random.IntN(len(words))], float64(random.IntN(1e6))/1e4
		table[i], labels[i] = []any{a, b, c, d}, strconv.Itoa(random.IntN(3))
		records = append(records, []string{fmt.Sprint(a), fmt.Sprint(b), c, fmt.Sprint(d), labels[i]})
		if random.IntN(20) == 0 {
			table[i][1], records[i+1][1] = nil, ""
		}
	}
	var text strings.Builder
	writer := stdcsv.NewWriter(&text)
	writer.Comma = separator
	require.NoError(t, writer.WriteAll(records))
	return text.String(), table, labels
}

var awkwardWords = []string{"plain", "a,b;c\td", "two\nlines", `"quoted"`, "é"}

func TestEveryWayOfReadingGivesTheRows(t *testing.T) {
	proptest.Check(t, func(r *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		text, table, labels := generate(t, random, 20+random.IntN(100), rapid.SampledFrom([]rune(",;\t")).Draw(r, "separator"), awkwardWords)
		stream, err := csv.NewStream(strings.NewReader(text), "f", dataset.Options{ChunkBytes: rapid.IntRange(1, 9000).Draw(r, "chunk")})
		require.NoError(r, err)
		var gotTable [][]any
		var gotLabels []string
		for _, chunk := range datatest.Chunks(t, stream) {
			gotTable, gotLabels = append(gotTable, datatest.Table(chunk)...), append(gotLabels, datatest.Labels(chunk)...)
		}
		require.Equal(r, table, gotTable)
		require.Equal(r, labels, gotLabels)
	})
}

func TestManyBlocks(t *testing.T) {
	text, table, _ := generate(t, rand.New(rand.NewPCG(1, 2)), 30_000, ',', awkwardWords)
	require.Equal(t, table, datatest.Table(mustRead(t, text, dataset.Options{Threads: 4})))
	_, err := read(t, text+"1,x,plain,1,1\n", dataset.Options{Threads: 4})
	require.ErrorContains(t, err, fmt.Sprintf("line %d, column 2", strings.Count(text, "\n")+1))
}

func FuzzRead(f *testing.F) {
	f.Add(header+body+"Total,,1,\n", false)
	f.Add("Title\n\"\";id;x\n1;2;\"1.234,5\"\n2;3;−4\n", true)
	f.Add("# a b\n1 2\n3\t4 \n", false)
	like := mustRead(f, header+body, dataset.Options{}).Schema
	f.Fuzz(func(t *testing.T, text string, predicting bool) {
		options := dataset.Options{}
		if predicting {
			options = dataset.Options{Predicting: true, Like: like, ID: []string{"1"}}
		}
		datatest.CheckReader(t, len(text), func() (*dataset.Dataset, error) { return read(t, text, options) })
	})
}

func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{1000, 200_000} {
		text, _, _ := generate(b, rand.New(rand.NewPCG(1, 2)), rows, ',', []string{"north", "south", "east"})
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := read(b, text, dataset.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func ExampleRead() {
	text := "id;height;town;species\n17;1,5;Bern;oak\n23;2,25;Basel;elm\n"
	d, err := csv.Read(context.Background(), strings.NewReader(text), "trees.csv", dataset.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(strings.Join(d.Describe(), "\n"))
	// Output:
	// 2 rows, 2 features (CSV)
	// label: species (the last column)
	// ignored: id (an id)
}
