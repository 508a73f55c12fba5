package topic
import ("testing";"fmt";"os";"strings")
func TestY(t *testing.T){
 for _,n:=range strings.Fields(os.Getenv("N")){ d:=load(t,"/tmp/topic-x/d",n); m:=d.train(t); if len(d.conversations)>50{d=d.half(0)}
  for _,c:=range d.conversations{ for i:=1;i<len(c);i++{ T:=Turn{Text:c[i].Text,Intent:c[i-1].Intent,Earlier:c[:i],Ongoing:true}; if c[i].Intent==""||T.Intent==""{continue}
   g:=route(m,T); if g==c[i].Intent&&(len(d.conversations)>50||g==T.Intent){continue}
   rk:=m.Rank(T.Text,3); s:=Scores{Closest:rk}; r:=read(T,m); k:=g; if g==T.Intent{k=c[i].Intent}
   ch:=change{r,side{s.of(T.Intent),r.cues[T.Intent]},side{s.of(k),r.cues[k]}}
   fmt.Printf("%v %s>%s %q s=%.2f c=%.2f %.2v from=%.2f reply=%v pts=%.1f\n",g==c[i].Intent,T.Intent,k,T.Text,ch.to.Score,ch.from.Score,ch.to.cues,ch.from.lead,r.replies(),ch.points())}}}}
