// The kernel language. specs/language.md gives its meaning.
//
// Nearly every decision needs one token, because a process parses a file or two and ANTLR's adaptive prediction is
// slow until it has warmed up. That is why an expression is a flat list here; src/language/syntax gives it C's precedence.
grammar Kv;

file : item* EOF ;

item
  : IMPORT STRING SEMICOLON
  | constant
  | function
  | kernel
  | program
  ;

constant : CONST name (COLON type)? ASSIGN expression SEMICOLON ;
function : FN name generics? parameters (ARROW type)? block ;
kernel   : KERNEL name generics? parameters clause* block ;
program  : PROGRAM name generics? parameters clause* LBRACE programStep* RBRACE ;

programStep
  : BUFFER name COLON type SEMICOLON
  | LAUNCH name generics? arguments SEMICOLON
  ;

generics   : LESS generic (COMMA generic)* GREATER ;
generic    : name (COLON name)? (ASSIGN angleExpression)? ;
parameters : LPAREN (parameter (COMMA parameter)*)? RPAREN ;
parameter  : direction? name COLON type (STRIDE arguments)? ;
direction  : IN | OUT | INOUT ;

type
  : name (LESS angleExpression (COMMA angleExpression)* GREATER)? (LBRACKET expression (COMMA expression)* RBRACKET)?
  ;

clause
  : (REQUIRES | ENSURES) expression
  | (GRID | BLOCK | CLUSTER | MIN_BLOCKS | ALLOW_ZERO | TARGET) arguments
  ;

block : LBRACE statement* RBRACE ;

statement
  : block
  | constant
  | declaration
  | conditional
  | loop
  | PHASE block
  | (BREAK | CONTINUE | SYNC | COMMIT) SEMICOLON
  | WARP_SYNC arguments? SEMICOLON
  | RETURN expression? SEMICOLON
  | (ASSERT | WAIT) expression SEMICOLON
  | SHARED name COLON type SEMICOLON
  | FREE name SEMICOLON
  | (LOAD | COPY_ASYNC) reference FROM reference (ELSE expression | COMMA argument)? SEMICOLON
  | reference ((ASSIGN | COMPOUND_ASSIGN) expression)? SEMICOLON
  ;

declaration : (LET | VAR) name (COLON type)? ASSIGN (MATERIALIZE name | expression) SEMICOLON ;
conditional : IF expression block (ELSE (conditional | block))? ;
loop        : (FOR name IN range (STEP expression)? | WHILE expression) (unroll | invariant | ending)* block ;
range       : expression DOTS expression ;
invariant   : INVARIANT expression ;
ending      : UNBOUNDED | DECREASES expression ;
unroll      : UNROLL (NUMBER | IDENTIFIER | MIN_BLOCKS | ALLOW_ZERO | CLUSTER | TARGET | LPAREN expression RPAREN)? ;

expression      : operand ((infix | GREATER) operand)* ;
angleExpression : operand (infix operand)* ;  // between `<` and `>`
infix           : OPERATOR | PLUS | MINUS | LESS | QUESTION expression COLON ;
prefix          : PLUS | MINUS | NOT | FORALL name IN range COLON ;

operand
  : prefix*
    ( NUMBER
    | BOOLEAN
    | reference
    | LPAREN expression RPAREN
    | BITCAST (LESS name GREATER)? arguments
    )
  ;

reference : name (arguments | subscript | DOT name)? ;
subscript : LBRACKET expression (COMMA expression)* (SLICE expression)? RBRACKET ;

// The form with a range is for `sum(k in a..b: e)`, and the one with `=` for `mask = m`.
arguments : LPAREN (argument (IN range COLON expression | (COMMA argument)*))? RPAREN ;
argument  : expression (ASSIGN expression)? ;

// These words are keywords only where a name cannot stand.
name
  : IDENTIFIER | ALLOW_ZERO | BLOCK | BUFFER | CLUSTER | COMMIT | DECREASES | FREE | FROM | GRID | KERNEL | LAUNCH | LOAD
  | MIN_BLOCKS | OUT | PHASE | PROGRAM | SHARED | STEP | STRIDE | TARGET | UNBOUNDED | UNROLL | WAIT
  ;

ALLOW_ZERO  : 'allow_zero' ;
ASSERT      : 'assert' ;
BITCAST     : 'bitcast' ;
BLOCK       : 'block' ;
BREAK       : 'break' ;
BUFFER      : 'buffer' ;
CLUSTER     : 'cluster' ;
COMMIT      : 'commit' ;
CONST       : 'const' ;
CONTINUE    : 'continue' ;
COPY_ASYNC  : 'copy_async' ;
DECREASES   : 'decreases' ;
ELSE        : 'else' ;
ENSURES     : 'ensures' ;
FN          : 'fn' ;
FOR         : 'for' ;
FORALL      : 'forall' ;
FREE        : 'free' ;
FROM        : 'from' ;
GRID        : 'grid' ;
IF          : 'if' ;
IMPORT      : 'import' ;
IN          : 'in' ;
INOUT       : 'inout' ;
INVARIANT   : 'invariant' ;
KERNEL      : 'kernel' ;
LAUNCH      : 'launch' ;
LET         : 'let' ;
LOAD        : 'load' ;
MATERIALIZE : 'materialize' ;
MIN_BLOCKS  : 'min_blocks' ;
OUT         : 'out' ;
PHASE       : 'phase' ;
PROGRAM     : 'program' ;
REQUIRES    : 'requires' ;
RETURN      : 'return' ;
SHARED      : 'shared' ;
STEP        : 'step' ;
STRIDE      : 'stride' ;
SYNC        : 'sync' ;
TARGET      : 'target' ;
UNBOUNDED   : 'unbounded' ;
UNROLL      : 'unroll' ;
VAR         : 'var' ;
WAIT        : 'wait' ;
WARP_SYNC   : 'warp_sync' ;
WHILE       : 'while' ;

ARROW     : '->' ;
ASSIGN    : '=' ;
COLON     : ':' ;
COMMA     : ',' ;
DOT       : '.' ;
DOTS      : '..' ;
GREATER   : '>' ;
LBRACE    : '{' ;
LBRACKET  : '[' ;
LESS      : '<' ;
LPAREN    : '(' ;
MINUS     : '-' ;
PLUS      : '+' ;
QUESTION  : '?' ;
RBRACE    : '}' ;
RBRACKET  : ']' ;
RPAREN    : ')' ;
SEMICOLON : ';' ;
SLICE     : '+:' ;

NOT             : [!~] ;
OPERATOR        : [*/%&|^] | [<>=!] '=' | '<<' | '>>' | '&&' | '||' ;
COMPOUND_ASSIGN : ([-+*/%&|^] | '<<' | '>>') '=' ;
BOOLEAN         : 'true' | 'false' ;
IDENTIFIER      : [a-zA-Z_] [a-zA-Z0-9_]* ;
STRING          : '"' ~["\n]* '"' ;

// Trailing letters belong to the token, so that `1.0f` gets a message of its own.
NUMBER : [0-9]+ ('.' [0-9]+)? ([eE] [+-] [0-9])? [a-zA-Z0-9_]* ;

SPACE         : [ \t\n\f]+ -> skip ;
LINE_COMMENT  : '//' ~[\n]* -> skip ;
BLOCK_COMMENT : '/*' CommentText '*'+ '/' -> skip ;

// No rule accepts these two.
OPEN_COMMENT : '/*' CommentText '*'* ;
STRAY        : . ;

fragment CommentText : (~[*] | '*'+ ~[*/])* ;
