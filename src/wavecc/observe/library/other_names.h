// What other releases call some of the functions that we use. Each takes the same words, or fewer.
#pragma once

// A row has the symbol of clang 22, and then another.
static const char *const OTHER_NAMES[][2] = {
    {"_ZN5clang4Sema28PerformPendingInstantiationsEbb",
     "_ZN5clang4Sema28PerformPendingInstantiationsEb"},
    {"_ZN4llvm13BitcodeWriterC1ERNS_15SmallVectorImplIcEE",
     "_ZN4llvm13BitcodeWriterC1ERNS_15SmallVectorImplIcEEPNS_13raw_fd_streamE"},
    {"_ZN5clang15BackendConsumer13LinkInModulesEPN4llvm6ModuleE",
     "_ZN5clang15BackendConsumer13LinkInModulesEPN4llvm6ModuleEb"},
    {"_ZN5clang8SemaBase21SemaDiagnosticBuilderC1ENS1_4KindENS_14SourceLocationEjPKNS_"
     "12FunctionDeclERNS_4SemaE",
     "_ZN5clang4Sema21SemaDiagnosticBuilderC1ENS1_4KindENS_14SourceLocationEjPKNS_"
     "12FunctionDeclERS0_"},
    {"_ZN5clang8SemaCUDA14IdentifyTargetEPKNS_12FunctionDeclEb",
     "_ZN5clang4Sema18IdentifyCUDATargetEPKNS_12FunctionDeclEb"},
    {"_ZN5clang8SemaCUDA14IdentifyTargetEPKNS_7VarDeclE",
     "_ZN5clang4Sema18IdentifyCUDATargetEPKNS_7VarDeclE"},
    {"_ZN5clang8SemaCUDA9CheckCallENS_14SourceLocationEPNS_12FunctionDeclE",
     "_ZN5clang4Sema13CheckCUDACallENS_14SourceLocationEPNS_12FunctionDeclE"},
    {"_ZN5clang9ASTReader7GetDeclENS_12GlobalDeclIDE", "_ZN5clang9ASTReader7GetDeclEj"},
    {"_ZNK5clang9ASTReader15getGlobalDeclIDERNS_13serialization10ModuleFileENS_11LocalDeclIDE",
     "_ZNK5clang9ASTReader15getGlobalDeclIDERNS_13serialization10ModuleFileEj"},
    {"_ZN5clang15VarTemplateDecl24AddPartialSpecializationEPNS_"
     "36VarTemplatePartialSpecializationDeclEPv",
     "_ZN5clang15VarTemplateDecl24AddPartialSpecializationEPNS_"
     "36VarTemplatePartialSpecializationDeclEN4llvm21FoldingSetInsertTokenE"},
    {"_ZN5clang17ClassTemplateDecl24AddPartialSpecializationEPNS_"
     "38ClassTemplatePartialSpecializationDeclEPv",
     "_ZN5clang17ClassTemplateDecl24AddPartialSpecializationEPNS_"
     "38ClassTemplatePartialSpecializationDeclEN4llvm21FoldingSetInsertTokenE"},
    {"_ZN4llvm33DiagnosticInfoOptimizationFailureC1EPKcNS_9StringRefERKNS_"
     "18DiagnosticLocationEPKNS_10BasicBlockE",
     "_ZN4llvm33DiagnosticInfoOptimizationFailureC1EPKcNS_9StringRefERKNS_"
     "18DiagnosticLocationEPKNS_5ValueE"},
    // It is another function, but the writer has numbered all declarations by then too.
    {"_ZN5clang9ASTWriter17WriteDeclAndTypesERNS_10ASTContextE",
     "_ZN5clang9ASTWriter20WriteTypeDeclOffsetsEv"},
};
