package main
import ("testing";"os";"encoding/json";"math";"gputrain/trainer";"gputrain/dataset";"gputrain/model")
func TestG(t *testing.T){
 var rows [][]float64; var y, c []float64
 for i:=range 24 { a,b:=math.Round(1000*math.Sin(float64(i)))/10, float64(i%5); rows=append(rows,[]float64{a,b}); y=append(y,a*b/10+b*b+math.Cos(float64(3*i))); c=append(c,float64(i%3)) }
 for name,o := range map[string]trainer.Options{"polynomial":{Solver:"gd",Degree:new(3),Task:dataset.Regress},"softmax":{Solver:"sgd"}} {
  l:=y; if name=="softmax"{l=c}
  m:=must(trainer.Train(t.Context(),must(dataset.FromRows(rows,dataset.Numbers(l))),o)).Model
  if err:=m.Save("../model/testdata/v1-"+name+".model");err!=nil{t.Fatal(err)}
  p:=must(must(m.NewPredictor(t.Context(),model.PredictOptions{Scores:true,Probabilities:m.HasProbabilities()})).Predict(t.Context(),must(dataset.FromRows(rows[:4],nil))))
  var labels []string; for _,k:=range p.Classes{labels=append(labels,m.Classes.Names[k])}
  os.WriteFile("../model/testdata/v1-"+name+".json",append(must(json.Marshal(map[string]any{"Rows":rows[:4],"Labels":labels,"Scores":p.Scores,"Probabilities":p.Probabilities})),'\n'),0o644)
 }}
