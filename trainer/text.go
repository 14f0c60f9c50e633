package trainer

import (
	"gputrain/dataset"
	"gputrain/kernels"
	"gputrain/option"
)

// suitKernelToText gives an SVM the linear kernel in place of the default one, if at least half of a table's feature
// columns are free text. That is faster and more accurate. With fewer, the other columns may need a curved
// boundary, and only a search can tell. It returns a notice for the user, if the table has any text.
func (r *run) suitKernelToText(data *dataset.Dataset) (notices []string) {
	if data == nil || data.Schema == nil {
		return nil
	}
	features, texts := data.Schema.Features(), 0
	for _, feature := range features {
		if feature.Role == dataset.Text {
			texts++
		}
	}
	if texts == 0 || !r.leavesKernelOpen() {
		return nil
	}
	notice := option.Textf("kernel: rbf, since most columns are not free text; if the text matters most, %s may be far better, and tuning tries both",
		option.Kernel.Is(kernels.Linear))
	if 2*texts >= len(features) {
		r.Kernel = kernels.Linear
		notice = option.Textf("kernel: linear, which suits free text; %s chooses another", option.Kernel)
	}
	return []string{r.Spelling.Text(notice)}
}

// leavesKernelOpen reports whether the run is of an SVM whose options name no kernel, and would suit the linear one.
func (r *run) leavesKernelOpen() bool {
	isNamed := r.Kernel != "" || r.LoweredKernel != nil || r.Resume != nil || r.LIBSVMRules
	isSearched := r.GammaGrid || r.choosesKernel
	isDescent := r.solver.Streams()
	// With one class, a linear kernel only tells rows from the origin.
	if isNamed || isSearched || isDescent || r.Task == dataset.OneClass {
		return false
	}
	linear := *r.Job
	linear.Kernel = kernels.Linear
	_, err := r.options.check(&linear)
	return err == nil
}
