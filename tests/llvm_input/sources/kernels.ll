; ModuleID = 'kernels.10e27077f27b0680-cgu.0'
source_filename = "kernels.10e27077f27b0680-cgu.0"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@alloc_52455b11b06a8b3e81d0d5ffa7d27448 = private unnamed_addr constant [11 x i8] c"kernels.rs\00", align 1
@alloc_80629760ef8049d997dab8ed88d2afa2 = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_52455b11b06a8b3e81d0d5ffa7d27448, [16 x i8] c"\0A\00\00\00\00\00\00\00\07\00\00\00\11\00\00\00" }>, align 8
@alloc_784657d1de82a0be1bef01e80887a886 = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_52455b11b06a8b3e81d0d5ffa7d27448, [16 x i8] c"\0A\00\00\00\00\00\00\00\19\00\00\00\14\00\00\00" }>, align 8

@_ZN7kernels5total17h54de2268fea32debE = unnamed_addr alias i32 (ptr, i64), ptr @_ZN7kernels10same_total17hb5af562b6a0aae57E

; kernels::same_total
; Function Attrs: nofree noinline norecurse nosync nounwind nonlazybind memory(argmem: read) uwtable
define noundef i32 @_ZN7kernels10same_total17hb5af562b6a0aae57E(ptr noalias noundef nonnull readonly align 4 captures(none) %x.0, i64 noundef range(i64 0, 2305843009213693952) %x.1) unnamed_addr #0 personality ptr @rust_eh_personality !dbg !7 {
start:
  %0 = icmp eq i64 %x.1, 0, !dbg !12
  br i1 %0, label %"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h426936d1acb40ce0E.exit", label %bb8.i, !dbg !28

bb8.i:                                            ; preds = %start, %bb8.i
  %i.sroa.0.0.i = phi i64 [ %_27.i, %bb8.i ], [ 0, %start ], !dbg !29
  %acc.sroa.0.0.i = phi i32 [ %_0.i.i, %bb8.i ], [ 0, %start ], !dbg !31
  %_45.i = getelementptr inbounds nuw i32, ptr %x.0, i64 %i.sroa.0.0.i, !dbg !32
  %_45.val.i = load i32, ptr %_45.i, align 4, !dbg !38, !noundef !11
  %_0.i.i = xor i32 %_45.val.i, %acc.sroa.0.0.i, !dbg !39
  %_27.i = add nuw nsw i64 %i.sroa.0.0.i, 1, !dbg !53
  %_28.i = icmp eq i64 %_27.i, %x.1, !dbg !59
  br i1 %_28.i, label %"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h426936d1acb40ce0E.exit", label %bb8.i, !dbg !59

"_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h426936d1acb40ce0E.exit": ; preds = %bb8.i, %start
  %_0.sroa.0.0.i = phi i32 [ 0, %start ], [ %_0.i.i, %bb8.i ], !dbg !31
  ret i32 %_0.sroa.0.0.i, !dbg !60
}

; kernels::add
; Function Attrs: noinline nonlazybind uwtable
define void @_ZN7kernels3add17h82920e201a523cc5E(ptr noalias noundef nonnull readonly align 4 captures(none) %x.0, i64 noundef range(i64 0, 2305843009213693952) %x.1, ptr noalias noundef nonnull align 4 captures(none) %y.0, i64 noundef range(i64 0, 2305843009213693952) %y.1) unnamed_addr #1 !dbg !61 {
start:
  %_104.not = icmp eq i64 %y.1, 0, !dbg !62
  br i1 %_104.not, label %bb5, label %bb4, !dbg !68

bb5:                                              ; preds = %bb3, %start
  ret void, !dbg !80

bb4:                                              ; preds = %start, %bb3
  %iter.sroa.0.05 = phi i64 [ %0, %bb3 ], [ 0, %start ]
  %exitcond.not = icmp eq i64 %iter.sroa.0.05, %x.1, !dbg !81
  br i1 %exitcond.not, label %panic, label %bb3, !dbg !81

panic:                                            ; preds = %bb4
; call core::panicking::panic_bounds_check
  tail call void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64 noundef %x.1, i64 noundef %x.1, ptr noalias noundef readonly align 8 captures(address, read_provenance) dereferenceable(24) @alloc_80629760ef8049d997dab8ed88d2afa2) #9, !dbg !81
  unreachable, !dbg !81

bb3:                                              ; preds = %bb4
  %0 = add nuw nsw i64 %iter.sroa.0.05, 1, !dbg !83
  %1 = getelementptr inbounds nuw float, ptr %x.0, i64 %iter.sroa.0.05, !dbg !81
  %_6 = load float, ptr %1, align 4, !dbg !81, !noundef !11
  %2 = getelementptr inbounds nuw float, ptr %y.0, i64 %iter.sroa.0.05, !dbg !90
  %3 = load float, ptr %2, align 4, !dbg !90, !noundef !11
  %4 = fadd float %_6, %3, !dbg !90
  store float %4, ptr %2, align 4, !dbg !90
  %exitcond7.not = icmp eq i64 %0, %y.1, !dbg !62
  br i1 %exitcond7.not, label %bb5, label %bb4, !dbg !68
}

; kernels::pairs
; Function Attrs: noinline nonlazybind uwtable
define void @_ZN7kernels5pairs17hb64e6dfac0aba2aaE(ptr noalias noundef nonnull readonly align 4 captures(none) %x.0, i64 noundef range(i64 0, 2305843009213693952) %x.1, ptr noalias noundef nonnull writeonly align 4 captures(none) %y.0, i64 noundef range(i64 0, 2305843009213693952) %y.1) unnamed_addr #1 personality ptr @rust_eh_personality !dbg !91 {
start:
  %0 = shl nuw nsw i64 %x.1, 2, !dbg !92
  %1 = icmp eq i64 %x.1, 0, !dbg !134
  br i1 %1, label %bb8, label %bb5.i, !dbg !134

bb5.i:                                            ; preds = %start
; call __rustc::__rust_no_alloc_shim_is_unstable_v2
  tail call void @_RNvCsfLfy6EI15iL_7___rustc35___rust_no_alloc_shim_is_unstable_v2() #10, !dbg !136, !noalias !150
; call __rustc::__rust_alloc
  %2 = tail call noundef align 4 ptr @_RNvCsfLfy6EI15iL_7___rustc12___rust_alloc(i64 noundef range(i64 1, 9223372036854775805) %0, i64 noundef 4) #10, !dbg !153, !noalias !150
  %3 = icmp eq ptr %2, null, !dbg !154
  br i1 %3, label %bb10, label %bb7, !dbg !156

bb10:                                             ; preds = %bb5.i
; call alloc::raw_vec::handle_error
  tail call void @_RNvNtCslNYArtu3iFV_5alloc7raw_vec12handle_error(i64 noundef 4, i64 %0) #11, !dbg !157
  unreachable, !dbg !157

bb8:                                              ; preds = %start, %bb7
  %4 = phi ptr [ %2, %bb7 ], [ inttoptr (i64 4 to ptr), %start ]
  %_3023 = icmp samesign ugt i64 %y.1, 1, !dbg !159
  br i1 %_3023, label %bb12.preheader, label %bb13, !dbg !161

bb12.preheader:                                   ; preds = %bb8
  %umax = tail call i64 @llvm.umax.i64(i64 %x.1, i64 1), !dbg !169
  br label %bb12, !dbg !169

bb7:                                              ; preds = %bb5.i
  tail call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 4 %2, ptr nonnull align 4 %x.0, i64 %0, i1 false), !dbg !182
  br label %bb8, !dbg !192

bb13:                                             ; preds = %bb3, %bb8
  br i1 %1, label %"_ZN4core3ptr47drop_in_place$LT$alloc..vec..Vec$LT$f32$GT$$GT$17h939097fc20bbe3d1E.exit", label %bb2.i.i.i4.i, !dbg !193

bb2.i.i.i4.i:                                     ; preds = %bb13
; call __rustc::__rust_dealloc
  tail call void @_RNvCsfLfy6EI15iL_7___rustc14___rust_dealloc(ptr noundef nonnull %4, i64 noundef %0, i64 noundef range(i64 1, -9223372036854775807) 4) #10, !dbg !206
  br label %"_ZN4core3ptr47drop_in_place$LT$alloc..vec..Vec$LT$f32$GT$$GT$17h939097fc20bbe3d1E.exit", !dbg !215

"_ZN4core3ptr47drop_in_place$LT$alloc..vec..Vec$LT$f32$GT$$GT$17h939097fc20bbe3d1E.exit": ; preds = %bb13, %bb2.i.i.i4.i
  ret void, !dbg !216

bb12:                                             ; preds = %bb12.preheader, %bb3
  %iter.sroa.0.024 = phi i64 [ %6, %bb3 ], [ 1, %bb12.preheader ]
  %exitcond.not = icmp eq i64 %iter.sroa.0.024, %umax, !dbg !169
  br i1 %exitcond.not, label %panic, label %bb3, !dbg !169

panic:                                            ; preds = %bb12
; invoke core::panicking::panic_bounds_check
  invoke void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64 noundef %umax, i64 noundef %x.1, ptr noalias noundef readonly align 8 captures(address, read_provenance) dereferenceable(24) @alloc_784657d1de82a0be1bef01e80887a886) #11
          to label %unreachable unwind label %cleanup, !dbg !169

cleanup:                                          ; preds = %panic
  %5 = landingpad { ptr, i32 }
          cleanup
  br i1 %1, label %bb6, label %bb2.i.i.i4.i7, !dbg !217

bb2.i.i.i4.i7:                                    ; preds = %cleanup
; call __rustc::__rust_dealloc
  tail call void @_RNvCsfLfy6EI15iL_7___rustc14___rust_dealloc(ptr noundef nonnull %4, i64 noundef %0, i64 noundef range(i64 1, -9223372036854775807) 4) #10, !dbg !223
  br label %bb6, !dbg !228

unreachable:                                      ; preds = %panic
  unreachable

bb3:                                              ; preds = %bb12
  %6 = add nuw nsw i64 %iter.sroa.0.024, 1, !dbg !229
  %_8 = getelementptr inbounds nuw float, ptr %4, i64 %iter.sroa.0.024, !dbg !235
  %_7 = load float, ptr %_8, align 4, !dbg !236, !noundef !11
  %7 = getelementptr float, ptr %4, i64 %iter.sroa.0.024, !dbg !237
  %_10 = getelementptr i8, ptr %7, i64 -4, !dbg !237
  %_9 = load float, ptr %_10, align 4, !dbg !243, !noundef !11
  %8 = getelementptr inbounds nuw float, ptr %y.0, i64 %iter.sroa.0.024, !dbg !244
  %9 = fadd float %_7, %_9, !dbg !244
  store float %9, ptr %8, align 4, !dbg !244
  %exitcond28.not = icmp eq i64 %6, %y.1, !dbg !159
  br i1 %exitcond28.not, label %bb13, label %bb12, !dbg !161

bb6:                                              ; preds = %bb2.i.i.i4.i7, %cleanup
  resume { ptr, i32 } %5, !dbg !245
}

; __rustc::__rust_no_alloc_shim_is_unstable_v2
; Function Attrs: nounwind nonlazybind uwtable
declare void @_RNvCsfLfy6EI15iL_7___rustc35___rust_no_alloc_shim_is_unstable_v2() unnamed_addr #2

; __rustc::__rust_alloc
; Function Attrs: nounwind nonlazybind allockind("alloc,uninitialized,aligned") allocsize(0) uwtable
declare noalias noundef ptr @_RNvCsfLfy6EI15iL_7___rustc12___rust_alloc(i64 noundef, i64 allocalign noundef range(i64 1, -9223372036854775807)) unnamed_addr #3

; __rustc::__rust_dealloc
; Function Attrs: nounwind nonlazybind allockind("free") uwtable
declare void @_RNvCsfLfy6EI15iL_7___rustc14___rust_dealloc(ptr allocptr noundef captures(address), i64 noundef, i64 noundef range(i64 1, -9223372036854775807)) unnamed_addr #4

; Function Attrs: nounwind nonlazybind uwtable
declare noundef range(i32 0, 10) i32 @rust_eh_personality(i32 noundef, i32 noundef, i64 noundef, ptr noundef, ptr noundef) unnamed_addr #2

; Function Attrs: mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #5

; core::panicking::panic_bounds_check
; Function Attrs: cold minsize noinline noreturn nonlazybind optsize uwtable
declare void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64 noundef, i64 noundef, ptr noalias noundef readonly align 8 captures(address, read_provenance) dereferenceable(24)) unnamed_addr #6

; alloc::raw_vec::handle_error
; Function Attrs: cold minsize noreturn nonlazybind optsize uwtable
declare void @_RNvNtCslNYArtu3iFV_5alloc7raw_vec12handle_error(i64 noundef range(i64 0, -9223372036854775807), i64) unnamed_addr #7

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.umax.i64(i64, i64) #8

attributes #0 = { nofree noinline norecurse nosync nounwind nonlazybind memory(argmem: read) uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #1 = { noinline nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #2 = { nounwind nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #3 = { nounwind nonlazybind allockind("alloc,uninitialized,aligned") allocsize(0) uwtable "alloc-family"="__rust_alloc" "alloc-variant-zeroed"="_RNvCsfLfy6EI15iL_7___rustc19___rust_alloc_zeroed" "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #4 = { nounwind nonlazybind allockind("free") uwtable "alloc-family"="__rust_alloc" "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #5 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #6 = { cold minsize noinline noreturn nonlazybind optsize uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #7 = { cold minsize noreturn nonlazybind optsize uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #8 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #9 = { noinline noreturn }
attributes #10 = { nounwind }
attributes #11 = { noreturn }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.ident = !{!4}
!llvm.dbg.cu = !{!5}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 2, !"RtLibUseGOT", i32 1}
!2 = !{i32 7, !"Dwarf Version", i32 4}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{!"rustc version 1.95.0 (59807616e 2026-04-14)"}
!5 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !6, producer: "clang LLVM (rustc version 1.95.0 (59807616e 2026-04-14))", isOptimized: true, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!6 = !DIFile(filename: "kernels.rs/@/kernels.10e27077f27b0680-cgu.0", directory: ".")
!7 = distinct !DISubprogram(name: "same_total", linkageName: "_ZN7kernels10same_total17hb5af562b6a0aae57E", scope: !9, file: !8, line: 17, type: !10, scopeLine: 17, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!8 = !DIFile(filename: "kernels.rs", directory: ".", checksumkind: CSK_MD5, checksum: "aabc883c4ffb7b21499d9b0d78e873e7")
!9 = !DINamespace(name: "kernels", scope: null)
!10 = !DISubroutineType(types: !11)
!11 = !{}
!12 = !DILocation(line: 1720, column: 9, scope: !13, inlinedAt: !19)
!13 = distinct !DISubprogram(name: "eq<i32>", linkageName: "_ZN78_$LT$core..ptr..non_null..NonNull$LT$T$GT$$u20$as$u20$core..cmp..PartialEq$GT$2eq17h568ff46c56c6dd2bE", scope: !15, file: !14, line: 1719, type: !10, scopeLine: 1719, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!14 = !DIFile(filename: "library/core/src/ptr/non_null.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "e5222a5160165ba1cd09076ad7a11733")
!15 = !DINamespace(name: "{impl#16}", scope: !16)
!16 = !DINamespace(name: "non_null", scope: !17)
!17 = !DINamespace(name: "ptr", scope: !18)
!18 = !DINamespace(name: "core", scope: null)
!19 = distinct !DILocation(line: 44, column: 20, scope: !20, inlinedAt: !27)
!20 = distinct !DILexicalBlock(scope: !22, file: !21, line: 33, column: 13)
!21 = !DIFile(filename: "library/core/src/slice/iter/macros.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "87d1f0c2746f51593d75ddf4c9271f14")
!22 = distinct !DILexicalBlock(scope: !23, file: !21, line: 25, column: 86)
!23 = distinct !DISubprogram(name: "fold<i32, i32, kernels::same_total::{closure_env#0}>", linkageName: "_ZN91_$LT$core..slice..iter..Iter$LT$T$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold17h426936d1acb40ce0E", scope: !24, file: !21, line: 259, type: !10, scopeLine: 259, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!24 = !DINamespace(name: "{impl#171}", scope: !25)
!25 = !DINamespace(name: "iter", scope: !26)
!26 = !DINamespace(name: "slice", scope: !18)
!27 = distinct !DILocation(line: 18, column: 14, scope: !7)
!28 = !DILocation(line: 25, column: 86, scope: !22, inlinedAt: !27)
!29 = !DILocation(line: 0, scope: !30, inlinedAt: !27)
!30 = distinct !DILexicalBlock(scope: !23, file: !21, line: 273, column: 17)
!31 = !DILocation(line: 0, scope: !23, inlinedAt: !27)
!32 = !DILocation(line: 659, column: 28, scope: !33, inlinedAt: !35)
!33 = distinct !DISubprogram(name: "add<i32>", linkageName: "_ZN4core3ptr8non_null16NonNull$LT$T$GT$3add17h62404e6727fceeddE", scope: !34, file: !14, line: 651, type: !10, scopeLine: 651, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!34 = !DINamespace(name: "NonNull", scope: !16)
!35 = distinct !DILocation(line: 279, column: 67, scope: !36, inlinedAt: !27)
!36 = distinct !DILexicalBlock(scope: !37, file: !21, line: 275, column: 17)
!37 = distinct !DILexicalBlock(scope: !30, file: !21, line: 274, column: 17)
!38 = !DILocation(line: 279, column: 27, scope: !36, inlinedAt: !27)
!39 = !DILocation(line: 386, column: 48, scope: !40, inlinedAt: !45)
!40 = distinct !DISubprogram(name: "bitxor", linkageName: "_RNvXs2f_NtNtCsgEmfK2I1SDS_4core3ops3bitlNtB6_6BitXor6bitxor", scope: !42, file: !41, line: 386, type: !10, scopeLine: 386, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!41 = !DIFile(filename: "library/core/src/ops/bit.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "a9cd3c7a17fc40edd73dac2b4ffebad6")
!42 = !DINamespace(name: "{impl#141}", scope: !43)
!43 = !DINamespace(name: "bit", scope: !44)
!44 = !DINamespace(name: "ops", scope: !18)
!45 = distinct !DILocation(line: 39, column: 17, scope: !46, inlinedAt: !49)
!46 = distinct !DISubprogram(name: "bitxor", linkageName: "_RNvXs2N_NtNtCsgEmfK2I1SDS_4core3ops3bitlINtB6_6BitXorRlE6bitxor", scope: !48, file: !47, line: 38, type: !10, scopeLine: 38, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!47 = !DIFile(filename: "library/core/src/internal_macros.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "9ec673d06a3eb53c47178443a566ec32")
!48 = !DINamespace(name: "{impl#175}", scope: !43)
!49 = distinct !DILocation(line: 18, column: 31, scope: !50, inlinedAt: !52)
!50 = distinct !DISubprogram(name: "{closure#0}", linkageName: "_ZN7kernels10same_total28_$u7b$$u7b$closure$u7d$$u7d$17h831543ef5aa40186E", scope: !51, file: !8, line: 18, type: !10, scopeLine: 18, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!51 = !DINamespace(name: "same_total", scope: !9)
!52 = distinct !DILocation(line: 279, column: 27, scope: !36, inlinedAt: !27)
!53 = !DILocation(line: 844, column: 17, scope: !54, inlinedAt: !58)
!54 = distinct !DISubprogram(name: "unchecked_add", linkageName: "_RNvMs9_NtCsgEmfK2I1SDS_4core3numj13unchecked_add", scope: !56, file: !55, line: 832, type: !10, scopeLine: 832, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!55 = !DIFile(filename: "library/core/src/num/uint_macros.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "de2f29a3485fc28d710ba6c3062e6efa")
!56 = !DINamespace(name: "{impl#11}", scope: !57)
!57 = !DINamespace(name: "num", scope: !18)
!58 = distinct !DILocation(line: 283, column: 36, scope: !36, inlinedAt: !27)
!59 = !DILocation(line: 284, column: 24, scope: !36, inlinedAt: !27)
!60 = !DILocation(line: 19, column: 2, scope: !7)
!61 = distinct !DISubprogram(name: "add", linkageName: "_ZN7kernels3add17h82920e201a523cc5E", scope: !9, file: !8, line: 5, type: !10, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!62 = !DILocation(line: 1916, column: 50, scope: !63, inlinedAt: !68)
!63 = distinct !DISubprogram(name: "lt", linkageName: "_RNvXsU_NtNtCsgEmfK2I1SDS_4core3cmp5implsjNtB7_10PartialOrd2lt", scope: !65, file: !64, line: 1916, type: !10, scopeLine: 1916, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!64 = !DIFile(filename: "library/core/src/cmp.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "9b875f3ee90b4abbf50efdba3db39504")
!65 = !DINamespace(name: "{impl#58}", scope: !66)
!66 = !DINamespace(name: "impls", scope: !67)
!67 = !DINamespace(name: "cmp", scope: !18)
!68 = !DILocation(line: 772, column: 12, scope: !69, inlinedAt: !74)
!69 = distinct !DISubprogram(name: "spec_next<usize>", linkageName: "_ZN89_$LT$core..ops..range..Range$LT$T$GT$$u20$as$u20$core..iter..range..RangeIteratorImpl$GT$9spec_next17hcb08d2d6e0fb6cc4E", scope: !71, file: !70, line: 771, type: !10, scopeLine: 771, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!70 = !DIFile(filename: "library/core/src/iter/range.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "e302cc3146df1591d87c4742d277fd2d")
!71 = !DINamespace(name: "{impl#5}", scope: !72)
!72 = !DINamespace(name: "range", scope: !73)
!73 = !DINamespace(name: "iter", scope: !18)
!74 = !DILocation(line: 857, column: 14, scope: !75, inlinedAt: !77)
!75 = distinct !DISubprogram(name: "next<usize>", linkageName: "_ZN4core4iter5range101_$LT$impl$u20$core..iter..traits..iterator..Iterator$u20$for$u20$core..ops..range..Range$LT$A$GT$$GT$4next17h5a39d8d665fccd6cE", scope: !76, file: !70, line: 856, type: !10, scopeLine: 856, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!76 = !DINamespace(name: "{impl#6}", scope: !72)
!77 = !DILocation(line: 6, column: 14, scope: !78)
!78 = !DILexicalBlockFile(scope: !79, file: !8, discriminator: 2)
!79 = distinct !DILexicalBlock(scope: !61, file: !8, line: 6, column: 5)
!80 = !DILocation(line: 9, column: 2, scope: !61)
!81 = !DILocation(line: 7, column: 17, scope: !82)
!82 = distinct !DILexicalBlock(scope: !79, file: !8, line: 6, column: 5)
!83 = !DILocation(line: 844, column: 17, scope: !84, inlinedAt: !85)
!84 = distinct !DISubprogram(name: "unchecked_add", linkageName: "_RNvMs9_NtCsgEmfK2I1SDS_4core3numj13unchecked_add", scope: !56, file: !55, line: 832, type: !10, scopeLine: 832, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!85 = !DILocation(line: 213, column: 28, scope: !86, inlinedAt: !88)
!86 = distinct !DISubprogram(name: "forward_unchecked", linkageName: "_RNvXsF_NtNtCsgEmfK2I1SDS_4core4iter5rangejNtB5_4Step17forward_unchecked", scope: !87, file: !70, line: 211, type: !10, scopeLine: 211, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!87 = !DINamespace(name: "{impl#43}", scope: !72)
!88 = !DILocation(line: 775, column: 35, scope: !89, inlinedAt: !74)
!89 = distinct !DILexicalBlock(scope: !69, file: !70, line: 773, column: 13)
!90 = !DILocation(line: 7, column: 9, scope: !82)
!91 = distinct !DISubprogram(name: "pairs", linkageName: "_ZN7kernels5pairs17hb64e6dfac0aba2aaE", scope: !9, file: !8, line: 22, type: !10, scopeLine: 22, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!92 = !DILocation(line: 3051, column: 26, scope: !93, inlinedAt: !94)
!93 = distinct !DISubprogram(name: "overflowing_mul", linkageName: "_RNvMs9_NtCsgEmfK2I1SDS_4core3numj15overflowing_mul", scope: !56, file: !55, line: 3050, type: !10, scopeLine: 3050, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!94 = distinct !DILocation(line: 1161, column: 31, scope: !95, inlinedAt: !96)
!95 = distinct !DISubprogram(name: "checked_mul", linkageName: "_RNvMs9_NtCsgEmfK2I1SDS_4core3numj11checked_mul", scope: !56, file: !55, line: 1160, type: !10, scopeLine: 1160, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!96 = distinct !DILocation(line: 527, column: 39, scope: !97, inlinedAt: !103)
!97 = distinct !DILexicalBlock(scope: !99, file: !98, line: 527, column: 54)
!98 = !DIFile(filename: "library/core/src/alloc/layout.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "742dc9b469eb35aa4fa4088d8f093c03")
!99 = distinct !DISubprogram(name: "repeat_packed", linkageName: "_RNvMNtNtCsgEmfK2I1SDS_4core5alloc6layoutNtB2_6Layout13repeat_packed", scope: !100, file: !98, line: 526, type: !10, scopeLine: 526, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!100 = !DINamespace(name: "Layout", scope: !101)
!101 = !DINamespace(name: "layout", scope: !102)
!102 = !DINamespace(name: "alloc", scope: !18)
!103 = distinct !DILocation(line: 900, column: 23, scope: !104, inlinedAt: !108)
!104 = distinct !DISubprogram(name: "layout_array", linkageName: "_RNvNtCslNYArtu3iFV_5alloc7raw_vec12layout_array", scope: !106, file: !105, line: 894, type: !10, scopeLine: 894, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!105 = !DIFile(filename: "library/alloc/src/raw_vec/mod.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "78584250230dfe0aae92794a07566ae7")
!106 = !DINamespace(name: "raw_vec", scope: !107)
!107 = !DINamespace(name: "alloc", scope: null)
!108 = distinct !DILocation(line: 453, column: 28, scope: !109, inlinedAt: !111)
!109 = distinct !DISubprogram(name: "try_allocate_in<alloc::alloc::Global>", linkageName: "_ZN5alloc7raw_vec20RawVecInner$LT$A$GT$15try_allocate_in17he171d7a6b031e955E", scope: !110, file: !105, line: 445, type: !10, scopeLine: 445, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!110 = !DINamespace(name: "RawVecInner", scope: !106)
!111 = distinct !DILocation(line: 433, column: 15, scope: !112, inlinedAt: !113)
!112 = distinct !DISubprogram(name: "with_capacity_in<alloc::alloc::Global>", linkageName: "_ZN5alloc7raw_vec20RawVecInner$LT$A$GT$16with_capacity_in17he63a3a9543be8e35E", scope: !110, file: !105, line: 432, type: !10, scopeLine: 432, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!113 = !DILocation(line: 177, column: 20, scope: !114, inlinedAt: !116)
!114 = distinct !DISubprogram(name: "with_capacity_in<f32, alloc::alloc::Global>", linkageName: "_ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$16with_capacity_in17h47d6305ce8bb16e8E", scope: !115, file: !105, line: 175, type: !10, scopeLine: 175, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!115 = !DINamespace(name: "RawVec", scope: !106)
!116 = !DILocation(line: 965, column: 20, scope: !117, inlinedAt: !121)
!117 = distinct !DISubprogram(name: "with_capacity_in<f32, alloc::alloc::Global>", linkageName: "_ZN5alloc3vec16Vec$LT$T$C$A$GT$16with_capacity_in17h6cd1290709f2dc11E", scope: !119, file: !118, line: 964, type: !10, scopeLine: 964, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!118 = !DIFile(filename: "library/alloc/src/vec/mod.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "561105229399139e451a3aa6309b761e")
!119 = !DINamespace(name: "Vec", scope: !120)
!120 = !DINamespace(name: "vec", scope: !107)
!121 = !DILocation(line: 448, column: 29, scope: !122, inlinedAt: !129)
!122 = distinct !DILexicalBlock(scope: !124, file: !123, line: 447, column: 17)
!123 = !DIFile(filename: "library/alloc/src/slice.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "c354101fc648df7ae7a06556360deeb9")
!124 = distinct !DISubprogram(name: "to_vec<f32, alloc::alloc::Global>", linkageName: "_ZN87_$LT$T$u20$as$u20$alloc..slice..$LT$impl$u20$$u5b$T$u5d$$GT$..to_vec_in..ConvertVec$GT$6to_vec17h3860bac343ec7275E", scope: !125, file: !123, line: 446, type: !10, scopeLine: 446, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!125 = !DINamespace(name: "{impl#1}", scope: !126)
!126 = !DINamespace(name: "to_vec_in", scope: !127)
!127 = !DINamespace(name: "{impl#0}", scope: !128)
!128 = !DINamespace(name: "slice", scope: !107)
!129 = !DILocation(line: 400, column: 16, scope: !130, inlinedAt: !131)
!130 = distinct !DISubprogram(name: "to_vec_in<f32, alloc::alloc::Global>", linkageName: "_ZN5alloc5slice29_$LT$impl$u20$$u5b$T$u5d$$GT$9to_vec_in17hc3745c0cb1ff21aaE", scope: !127, file: !123, line: 396, type: !10, scopeLine: 396, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!131 = !DILocation(line: 376, column: 14, scope: !132, inlinedAt: !133)
!132 = distinct !DISubprogram(name: "to_vec<f32>", linkageName: "_ZN5alloc5slice29_$LT$impl$u20$$u5b$T$u5d$$GT$6to_vec17h14b5be1ed40ffcb3E", scope: !127, file: !123, line: 372, type: !10, scopeLine: 372, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!133 = !DILocation(line: 23, column: 18, scope: !91)
!134 = !DILocation(line: 459, column: 12, scope: !135, inlinedAt: !111)
!135 = distinct !DILexicalBlock(scope: !109, file: !105, line: 453, column: 9)
!136 = !DILocation(line: 93, column: 9, scope: !137, inlinedAt: !140)
!137 = distinct !DISubprogram(name: "alloc", linkageName: "_RNvNtCslNYArtu3iFV_5alloc5alloc5alloc", scope: !139, file: !138, line: 89, type: !10, scopeLine: 89, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!138 = !DIFile(filename: "library/alloc/src/alloc.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "57066d22da38e4b1f3bfd29f3d5ff5ae")
!139 = !DINamespace(name: "alloc", scope: !107)
!140 = distinct !DILocation(line: 190, column: 73, scope: !141, inlinedAt: !144)
!141 = distinct !DILexicalBlock(scope: !142, file: !138, line: 189, column: 13)
!142 = distinct !DISubprogram(name: "alloc_impl_runtime", linkageName: "_RNvMNtCslNYArtu3iFV_5alloc5allocNtB2_6Global18alloc_impl_runtime", scope: !143, file: !138, line: 185, type: !10, scopeLine: 185, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!143 = !DINamespace(name: "Global", scope: !139)
!144 = distinct !DILocation(line: 312, column: 9, scope: !145, inlinedAt: !146)
!145 = distinct !DISubprogram(name: "alloc_impl", linkageName: "_RNvMNtCslNYArtu3iFV_5alloc5allocNtB2_6Global10alloc_impl", scope: !143, file: !138, line: 311, type: !10, scopeLine: 311, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!146 = distinct !DILocation(line: 429, column: 14, scope: !147, inlinedAt: !149)
!147 = distinct !DISubprogram(name: "allocate", linkageName: "_RNvXs_NtCslNYArtu3iFV_5alloc5allocNtB4_6GlobalNtNtCsgEmfK2I1SDS_4core5alloc9Allocator8allocate", scope: !148, file: !138, line: 428, type: !10, scopeLine: 428, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!148 = !DINamespace(name: "{impl#1}", scope: !139)
!149 = distinct !DILocation(line: 464, column: 47, scope: !135, inlinedAt: !111)
!150 = !{!151}
!151 = distinct !{!151, !152, !"_ZN5alloc7raw_vec20RawVecInner$LT$A$GT$15try_allocate_in17he171d7a6b031e955E: %_0"}
!152 = distinct !{!152, !"_ZN5alloc7raw_vec20RawVecInner$LT$A$GT$15try_allocate_in17he171d7a6b031e955E"}
!153 = !DILocation(line: 95, column: 9, scope: !137, inlinedAt: !140)
!154 = !DILocation(line: 468, column: 25, scope: !155, inlinedAt: !111)
!155 = distinct !DILexicalBlock(scope: !135, file: !105, line: 463, column: 9)
!156 = !DILocation(line: 468, column: 19, scope: !155, inlinedAt: !111)
!157 = !DILocation(line: 441, column: 25, scope: !158, inlinedAt: !113)
!158 = distinct !DILexicalBlock(scope: !112, file: !105, line: 441, column: 13)
!159 = !DILocation(line: 1916, column: 50, scope: !160, inlinedAt: !161)
!160 = distinct !DISubprogram(name: "lt", linkageName: "_RNvXsU_NtNtCsgEmfK2I1SDS_4core3cmp5implsjNtB7_10PartialOrd2lt", scope: !65, file: !64, line: 1916, type: !10, scopeLine: 1916, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!161 = !DILocation(line: 772, column: 12, scope: !162, inlinedAt: !163)
!162 = distinct !DISubprogram(name: "spec_next<usize>", linkageName: "_ZN89_$LT$core..ops..range..Range$LT$T$GT$$u20$as$u20$core..iter..range..RangeIteratorImpl$GT$9spec_next17hcb08d2d6e0fb6cc4E", scope: !71, file: !70, line: 771, type: !10, scopeLine: 771, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!163 = !DILocation(line: 857, column: 14, scope: !164, inlinedAt: !165)
!164 = distinct !DISubprogram(name: "next<usize>", linkageName: "_ZN4core4iter5range101_$LT$impl$u20$core..iter..traits..iterator..Iterator$u20$for$u20$core..ops..range..Range$LT$A$GT$$GT$4next17h5a39d8d665fccd6cE", scope: !76, file: !70, line: 856, type: !10, scopeLine: 856, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!165 = !DILocation(line: 24, column: 14, scope: !166)
!166 = !DILexicalBlockFile(scope: !167, file: !8, discriminator: 2)
!167 = distinct !DILexicalBlock(scope: !168, file: !8, line: 24, column: 5)
!168 = distinct !DILexicalBlock(scope: !91, file: !8, line: 23, column: 5)
!169 = !DILocation(line: 272, column: 10, scope: !170, inlinedAt: !174)
!170 = distinct !DISubprogram(name: "index<f32>", linkageName: "_ZN75_$LT$usize$u20$as$u20$core..slice..index..SliceIndex$LT$$u5b$T$u5d$$GT$$GT$5index17h20427d59e1532f64E", scope: !172, file: !171, line: 270, type: !10, scopeLine: 270, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!171 = !DIFile(filename: "library/core/src/slice/index.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "35f1d9855ef780cd44773269ad8900cd")
!172 = !DINamespace(name: "{impl#2}", scope: !173)
!173 = !DINamespace(name: "index", scope: !26)
!174 = !DILocation(line: 19, column: 15, scope: !175, inlinedAt: !177)
!175 = distinct !DISubprogram(name: "index<f32, usize>", linkageName: "_ZN4core5slice5index74_$LT$impl$u20$core..ops..index..Index$LT$I$GT$$u20$for$u20$$u5b$T$u5d$$GT$5index17h8cebd5b355ded844E", scope: !176, file: !171, line: 18, type: !10, scopeLine: 18, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!176 = !DINamespace(name: "{impl#0}", scope: !173)
!177 = !DILocation(line: 3804, column: 9, scope: !178, inlinedAt: !180)
!178 = distinct !DISubprogram(name: "index<f32, usize, alloc::alloc::Global>", linkageName: "_ZN81_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..ops..index..Index$LT$I$GT$$GT$5index17hdcbe9bccd95300acE", scope: !179, file: !118, line: 3803, type: !10, scopeLine: 3803, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!179 = !DINamespace(name: "{impl#14}", scope: !120)
!180 = !DILocation(line: 25, column: 20, scope: !181)
!181 = distinct !DILexicalBlock(scope: !167, file: !8, line: 24, column: 5)
!182 = !DILocation(line: 547, column: 14, scope: !183, inlinedAt: !185)
!183 = distinct !DISubprogram(name: "copy_nonoverlapping<f32>", linkageName: "_ZN4core3ptr19copy_nonoverlapping17h8a81f2cec6b4e3edE", scope: !17, file: !184, line: 526, type: !10, scopeLine: 526, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!184 = !DIFile(filename: "library/core/src/ptr/mod.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "8f706ae0a0620120e6e931983ef127f1")
!185 = !DILocation(line: 1252, column: 18, scope: !186, inlinedAt: !190)
!186 = distinct !DISubprogram(name: "copy_to_nonoverlapping<f32>", linkageName: "_ZN4core3ptr9const_ptr33_$LT$impl$u20$$BP$const$u20$T$GT$22copy_to_nonoverlapping17hc6ef968d35e49f53E", scope: !188, file: !187, line: 1247, type: !10, scopeLine: 1247, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!187 = !DIFile(filename: "library/core/src/ptr/const_ptr.rs", directory: "/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860", checksumkind: CSK_MD5, checksum: "48638a38fe414ca30cde797e4a40b3a9")
!188 = !DINamespace(name: "{impl#0}", scope: !189)
!189 = !DINamespace(name: "const_ptr", scope: !17)
!190 = !DILocation(line: 454, column: 36, scope: !191, inlinedAt: !129)
!191 = distinct !DILexicalBlock(scope: !122, file: !123, line: 448, column: 17)
!192 = !DILocation(line: 452, column: 17, scope: !191, inlinedAt: !129)
!193 = !DILocation(line: 632, column: 39, scope: !194, inlinedAt: !195)
!194 = distinct !DISubprogram(name: "current_memory<alloc::alloc::Global>", linkageName: "_ZN5alloc7raw_vec20RawVecInner$LT$A$GT$14current_memory17hf6454b6f02259e4cE", scope: !110, file: !105, line: 631, type: !10, scopeLine: 631, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!195 = distinct !DILocation(line: 872, column: 52, scope: !196, inlinedAt: !198)
!196 = distinct !DILexicalBlock(scope: !197, file: !105, line: 872, column: 82)
!197 = distinct !DISubprogram(name: "deallocate<alloc::alloc::Global>", linkageName: "_ZN5alloc7raw_vec20RawVecInner$LT$A$GT$10deallocate17h63873cdfbf365515E", scope: !110, file: !105, line: 870, type: !10, scopeLine: 870, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!198 = distinct !DILocation(line: 423, column: 29, scope: !199, inlinedAt: !201)
!199 = distinct !DISubprogram(name: "drop<f32, alloc::alloc::Global>", linkageName: "_ZN77_$LT$alloc..raw_vec..RawVec$LT$T$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop17h2062331642e81d45E", scope: !200, file: !105, line: 421, type: !10, scopeLine: 421, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!200 = !DINamespace(name: "{impl#3}", scope: !106)
!201 = distinct !DILocation(line: 805, column: 1, scope: !202, inlinedAt: !203)
!202 = distinct !DISubprogram(name: "drop_in_place<alloc::raw_vec::RawVec<f32, alloc::alloc::Global>>", linkageName: "_ZN4core3ptr54drop_in_place$LT$alloc..raw_vec..RawVec$LT$f32$GT$$GT$17hd313c0e80c7de185E", scope: !17, file: !184, line: 805, type: !10, scopeLine: 805, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!203 = distinct !DILocation(line: 805, column: 1, scope: !204, inlinedAt: !205)
!204 = distinct !DISubprogram(name: "drop_in_place<alloc::vec::Vec<f32, alloc::alloc::Global>>", linkageName: "_ZN4core3ptr47drop_in_place$LT$alloc..vec..Vec$LT$f32$GT$$GT$17h939097fc20bbe3d1E", scope: !17, file: !184, line: 805, type: !10, scopeLine: 805, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!205 = distinct !DILocation(line: 27, column: 1, scope: !91)
!206 = !DILocation(line: 115, column: 14, scope: !207, inlinedAt: !208)
!207 = distinct !DISubprogram(name: "dealloc", linkageName: "_RNvNtCslNYArtu3iFV_5alloc5alloc7dealloc", scope: !139, file: !138, line: 114, type: !10, scopeLine: 114, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!208 = distinct !DILocation(line: 209, column: 22, scope: !209, inlinedAt: !210)
!209 = distinct !DISubprogram(name: "deallocate_impl_runtime", linkageName: "_RNvMNtCslNYArtu3iFV_5alloc5allocNtB2_6Global23deallocate_impl_runtime", scope: !143, file: !138, line: 199, type: !10, scopeLine: 199, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!210 = distinct !DILocation(line: 324, column: 9, scope: !211, inlinedAt: !212)
!211 = distinct !DISubprogram(name: "deallocate_impl", linkageName: "_RNvMNtCslNYArtu3iFV_5alloc5allocNtB2_6Global15deallocate_impl", scope: !143, file: !138, line: 323, type: !10, scopeLine: 323, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!212 = distinct !DILocation(line: 442, column: 23, scope: !213, inlinedAt: !214)
!213 = distinct !DISubprogram(name: "deallocate", linkageName: "_RNvXs_NtCslNYArtu3iFV_5alloc5allocNtB4_6GlobalNtNtCsgEmfK2I1SDS_4core5alloc9Allocator10deallocate", scope: !148, file: !138, line: 440, type: !10, scopeLine: 440, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!214 = distinct !DILocation(line: 874, column: 28, scope: !196, inlinedAt: !198)
!215 = !DILocation(line: 200, column: 9, scope: !209, inlinedAt: !210)
!216 = !DILocation(line: 27, column: 2, scope: !91)
!217 = !DILocation(line: 632, column: 39, scope: !194, inlinedAt: !218)
!218 = distinct !DILocation(line: 872, column: 52, scope: !196, inlinedAt: !219)
!219 = distinct !DILocation(line: 423, column: 29, scope: !199, inlinedAt: !220)
!220 = distinct !DILocation(line: 805, column: 1, scope: !202, inlinedAt: !221)
!221 = distinct !DILocation(line: 805, column: 1, scope: !204, inlinedAt: !222)
!222 = distinct !DILocation(line: 27, column: 1, scope: !91)
!223 = !DILocation(line: 115, column: 14, scope: !207, inlinedAt: !224)
!224 = distinct !DILocation(line: 209, column: 22, scope: !209, inlinedAt: !225)
!225 = distinct !DILocation(line: 324, column: 9, scope: !211, inlinedAt: !226)
!226 = distinct !DILocation(line: 442, column: 23, scope: !213, inlinedAt: !227)
!227 = distinct !DILocation(line: 874, column: 28, scope: !196, inlinedAt: !219)
!228 = !DILocation(line: 200, column: 9, scope: !209, inlinedAt: !225)
!229 = !DILocation(line: 844, column: 17, scope: !230, inlinedAt: !231)
!230 = distinct !DISubprogram(name: "unchecked_add", linkageName: "_RNvMs9_NtCsgEmfK2I1SDS_4core3numj13unchecked_add", scope: !56, file: !55, line: 832, type: !10, scopeLine: 832, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!231 = !DILocation(line: 213, column: 28, scope: !232, inlinedAt: !233)
!232 = distinct !DISubprogram(name: "forward_unchecked", linkageName: "_RNvXsF_NtNtCsgEmfK2I1SDS_4core4iter5rangejNtB5_4Step17forward_unchecked", scope: !87, file: !70, line: 211, type: !10, scopeLine: 211, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !5, templateParams: !11)
!233 = !DILocation(line: 775, column: 35, scope: !234, inlinedAt: !163)
!234 = distinct !DILexicalBlock(scope: !162, file: !70, line: 773, column: 13)
!235 = !DILocation(line: 272, column: 9, scope: !170, inlinedAt: !174)
!236 = !DILocation(line: 25, column: 16, scope: !181)
!237 = !DILocation(line: 272, column: 9, scope: !170, inlinedAt: !238)
!238 = !DILocation(line: 19, column: 15, scope: !239, inlinedAt: !240)
!239 = !DILexicalBlockFile(scope: !175, file: !171, discriminator: 2)
!240 = !DILocation(line: 3804, column: 9, scope: !241, inlinedAt: !242)
!241 = !DILexicalBlockFile(scope: !178, file: !118, discriminator: 2)
!242 = !DILocation(line: 25, column: 30, scope: !181)
!243 = !DILocation(line: 25, column: 26, scope: !181)
!244 = !DILocation(line: 25, column: 9, scope: !181)
!245 = !DILocation(line: 22, column: 1, scope: !91)
