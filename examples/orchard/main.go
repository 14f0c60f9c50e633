// Command orchard writes the example tables: made-up apples, as a spreadsheet might hold them. They have
// an id, a category, missing cells, columns in different units and a word for a label.
package main

//go:generate go run . ..

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: orchard FOLDER")
	}
	random := rand.New(rand.NewPCG(1, 0))
	graded, fresh := []byte("id,variety,weight_g,sugar,days_stored,grade\n"), []byte("id,days_stored,sugar,weight_g,variety\n")
	for id := 1001; id <= 1605; id++ {
		a := pick(random)
		if id <= 1600 {
			graded = fmt.Appendf(graded, "A%d,%s,%.0f,%s,%d,%s\n", id, a.variety, a.weight, a.sugar, a.days, a.grade)
		} else {
			fresh = fmt.Appendf(fresh, "A%d,%d,%s,%.0f,%s\n", id, a.days, a.sugar, a.weight, a.variety)
		}
	}
	for name, text := range map[string][]byte{"apples.csv": graded, "new-apples.csv": fresh} {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), text, 0o666); err != nil {
			log.Fatal(err)
		}
	}
}

type apple struct {
	variety, sugar, grade string
	weight                float64
	days                  int
}

// pick makes an apple, whose grade falls with its distance from its variety's ideal.
func pick(random *rand.Rand) apple {
	variety, sugar := random.IntN(3), 0.13+0.015*random.NormFloat64()
	a := apple{
		variety: []string{"Boskoop", "Cox", "Gala"}[variety], sugar: fmt.Sprintf("%.3f", sugar),
		weight: 170 + 35*random.NormFloat64(), days: random.IntN(90),
	}
	flaws := math.Hypot((a.weight-[]float64{200, 145, 170}[variety])/35, (sugar-0.135)/0.015) + float64(a.days)/90 + random.NormFloat64()/10
	a.grade = []string{"table", "cooking", "juice"}[min(2, int(max(0, flaws-0.7)/0.9))]
	if random.IntN(40) == 0 {
		a.sugar = ""
	}
	return a
}
