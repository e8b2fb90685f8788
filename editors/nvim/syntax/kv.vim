if exists("b:current_syntax")
  finish
endif

syntax keyword kvKeyword if else for in while break continue return import let var const fn inout
syntax keyword kvKeyword requires ensures assert invariant forall sync warp_sync copy_async materialize bitcast
" These can also name a variable, so what follows decides.
syntax match kvKeyword /\v<(kernel|program|launch|shared|buffer|out|load|free|from|wait|step|unroll|decreases)\ze\s+(in>)@!\w/
syntax match kvKeyword /\v<((grid|block|min_blocks|allow_zero|cluster|target|grid_sync|fence|sync_any|sync_all|sync_count|stride|sum|old)\ze\s*\(|(phase|unroll|unbounded)\ze\s*\{|commit\ze\s*;)/
syntax keyword kvType bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 e4m3 e5m2 f32 f64 fragment
syntax keyword kvConstant true false inf row_major col_major threadIdx blockIdx blockDim gridDim
syntax match kvNumber /\v<(0[xX]\x+|\d+(\.\d+)?([eE][+-]?\d+)?)>/
syntax match kvString /"[^"]*"/
syntax match kvComment "//.*"
syntax region kvComment start="/\*" end="\*/"

highlight default link kvKeyword Keyword
highlight default link kvType Type
highlight default link kvConstant Constant
highlight default link kvNumber Number
highlight default link kvString String
highlight default link kvComment Comment

let b:current_syntax = "kv"
