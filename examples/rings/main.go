// Command rings writes the example data: three noisy rings round one centre, a class each, as LIBSVM
// text. The two features have different units, as real ones do.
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
		log.Fatal("usage: rings FOLDER")
	}
	for name, rows := range map[string]int{"rings.train": 600, "rings.test": 300} {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), rings(rows), 0o666); err != nil {
			log.Fatal(err)
		}
	}
}

func rings(rows int) (text []byte) {
	random := rand.New(rand.NewPCG(uint64(rows), 0))
	for range rows {
		class := 1 + random.IntN(3)
		radius, angle := float64(class)+0.22*random.NormFloat64(), 2*math.Pi*random.Float64()
		text = fmt.Appendf(text, "%d 1:%.3f 2:%.1f\n", class, radius*math.Cos(angle), 500+100*radius*math.Sin(angle))
	}
	return text
}
