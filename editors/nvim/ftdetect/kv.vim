autocmd BufNewFile,BufRead *.kv set filetype=kv
