// Package capi is gputrain's C interface, which gputrain.h describes. The Python package calls it.
//
// To add a function, write it with a type for its request and one for its result, and list it here.
package capi

import (
	"gputrain/capi/internal/call"
	"gputrain/capi/internal/pipeline"
)

var functions = call.Functions{
	"svm.fit":     call.Typed(fitSVM),
	"sgd.fit":     call.Typed(fitSGD),
	"model.score": call.Typed(scoreRows),
	"model.read":  call.Typed(readModel),
	"model.write": call.Typed(writeModel),

	"pipeline.train":   call.Typed(pipeline.Train),
	"pipeline.cv":      call.Typed(pipeline.CrossValidate),
	"pipeline.tune":    call.Typed(pipeline.Tune),
	"pipeline.predict": call.Typed(pipeline.Predict),
	"pipeline.load":    call.Typed(pipeline.Load),
	"pipeline.save":    call.Typed(pipeline.Save),
	"pipeline.inspect": call.Typed(pipeline.Inspect),

	"call.reply":        call.Typed(call.Reply),
	"cluster.sample":    call.Typed(drawSample),
	"cluster.fit":       call.Typed(fitOnCluster),
	"cluster.device":    call.Typed(openDevice),
	"cluster.partition": call.Typed(servePartition),
	"cluster.merge":     call.Typed(mergeAnswers),
	"cluster.tune":      call.Typed(pipeline.TuneOnCluster),
	"cluster.search":    call.Typed(pipeline.ServeSearch),
}
