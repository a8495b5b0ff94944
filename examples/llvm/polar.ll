; ModuleID = 'polar.c'
source_filename = "polar.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: nofree norecurse nosync nounwind memory(argmem: readwrite) uwtable
define dso_local void @polar(ptr noalias noundef readonly captures(none) %radius, ptr noalias noundef readonly captures(none) %angle, ptr noalias noundef writeonly captures(none) %x, ptr noalias noundef writeonly captures(none) %y, i64 noundef %n) local_unnamed_addr #0 {
entry:
  %cmp13 = icmp sgt i64 %n, 0
  br i1 %cmp13, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.body, %entry
  ret void

for.body:                                         ; preds = %entry, %for.body
  %i.014 = phi i64 [ %inc, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw float, ptr %angle, i64 %i.014
  %0 = load float, ptr %arrayidx, align 4, !tbaa !8
  %1 = tail call { float, float } @llvm.sincos.f32(float %0)
  %2 = extractvalue { float, float } %1, 0
  %3 = extractvalue { float, float } %1, 1
  %arrayidx1 = getelementptr inbounds nuw float, ptr %radius, i64 %i.014
  %4 = load float, ptr %arrayidx1, align 4, !tbaa !8
  %mul = fmul float %4, %3
  %arrayidx2 = getelementptr inbounds nuw float, ptr %x, i64 %i.014
  store float %mul, ptr %arrayidx2, align 4, !tbaa !8
  %mul4 = fmul float %4, %2
  %arrayidx5 = getelementptr inbounds nuw float, ptr %y, i64 %i.014
  store float %mul4, ptr %arrayidx5, align 4, !tbaa !8
  %inc = add nuw nsw i64 %i.014, 1
  %exitcond.not = icmp eq i64 %inc, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body, !llvm.loop !10
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare { float, float } @llvm.sincos.f32(float) #1

attributes #0 = { nofree norecurse nosync nounwind memory(argmem: readwrite) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !9, i64 0}
!9 = !{!"float", !6, i64 0}
!10 = distinct !{!10, !11, !12}
!11 = !{!"llvm.loop.mustprogress"}
!12 = !{!"llvm.loop.unroll.disable"}
