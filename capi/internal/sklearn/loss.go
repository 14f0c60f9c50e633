package sklearn

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"gputrain/graph"
	"gputrain/trainer"
)

type node = *gorgonia.Node

// setLoss sets the loss that scikit-learn has under a name. It returns how many times as large ours is.
func setLoss(o *trainer.Options, name string, epsilon float64) (factor float64, err error) {
	factor = 1
	switch name {
	case "hinge":
		o.Loss = "hinge"
	case "squared_hinge":
		o.Loss = "squared-hinge"
	case "log_loss":
		o.Loss = "logistic"
	case "modified_huber":
		o.OwnLoss = &graph.Loss{Name: name, Curvature: 2, Bounded: true, Term: graph.Term(modifiedHuber)}
	case "squared_error":
		o.Loss, factor = "squared", 2
	case "huber":
		o.Loss, o.Epsilon, factor = "huber", &epsilon, 2
	case "epsilon_insensitive":
		o.Loss, o.Epsilon = "epsilon", &epsilon
	case "squared_epsilon_insensitive":
		o.OwnLoss, o.Epsilon = &graph.Loss{Name: name, Curvature: 2, Degree: 2, Term: graph.Term(squaredExcess)}, &epsilon
	default: // The perceptron's loss is least at zero weights.
		err = fmt.Errorf("loss='%s' is not supported: use loss='hinge'", name)
	}
	return factor, err
}

// modifiedHuber is the squared hinge, continued as a straight line below the margin −1.
func modifiedHuber(score, target, _ node) node {
	shortfall := gorgonia.Must(gorgonia.Sub(graph.Number(1), gorgonia.Must(gorgonia.Mul(target, score))))
	return gorgonia.Must(gorgonia.Sub(squareAbove(shortfall, graph.Number(0)), squareAbove(shortfall, graph.Number(2))))
}

// squaredExcess is the square of the error beyond ε.
func squaredExcess(score, target, epsilon node) node {
	return squareAbove(gorgonia.Must(gorgonia.Abs(gorgonia.Must(gorgonia.Sub(score, target)))), epsilon)
}

// squareAbove returns max(value − level, 0)².
func squareAbove(value, level node) node {
	return gorgonia.Must(gorgonia.Square(graph.Positive(gorgonia.Must(gorgonia.Sub(value, level)))))
}
